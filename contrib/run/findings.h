/* What a stopped instance has to say beyond its counts. All of it goes to standard error. */
#pragma once

#include <stdbool.h>

struct recorded {
	bool samples, trace;
	bool retained; /* nothing has left the backlogs */
};

struct recorded findings_recorded(const char *instance);
/* The first rows of the folder's report. That can take long, so a signal skips it. */
void findings_print_report(const char *folder);
/* Warns of every loss, and of what the instance went without. `drained` is whether its perf.data was being read. */
void findings_warn(const char *instance, bool drained);
