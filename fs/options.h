/* The command line, as a person or mount(8) gives it. */
#pragma once

#include "loop.h"

struct options {
	const char *source, *mountpoint;
	const char *group, *readers, *config, *spool, *sysfs, *symfs, *kallsyms, *event;
	uint64_t memory_bytes;
	enum engine_choice engine;
	int loops;
	bool foreground, read_only;
	bool live; /* the source is this machine */
	enum { ACTION_MOUNT, ACTION_HELP, ACTION_VERSION } action;
};

/* The options point into `argv`, and cut it up. */
int options_parse(int argc, char **argv, struct options *options, struct error *err);
void options_help(struct buf *out);
