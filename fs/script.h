/* The control language: from text as people type it to a change of configuration. */
#pragma once

#include "scene.h"

#define MAX_SCRIPT_BYTES (64 * KIB)

/* Who wrote it, and where. */
struct origin {
	int cpu;   /* of the control file, or ALL_CPUS */
	pid_t tid; /* 0 if it is outside our pid namespace; or NO_WRITER */
};

/* What one command works on. */
struct command_call {
	struct change *change;
	const struct origin *origin;
	const struct cpuset *cpus; /* NULL for all */
	char *arguments;
};

struct command {
	const char *verb, *usage;
	int (*run)(struct command_call *call, struct error *err);
	bool per_cpu;
	enum { TAKES_NOTHING, TAKES_ARGUMENTS, MAY_TAKE_ARGUMENTS } takes;
};

/* Ended by a NULL verb. */
extern const struct command commands[];

int command_events(struct command_call *call, struct error *err);
/* The index of a word in a NULL-ended list, in any case. */
int parse_choice(const char *word, const char *const *choices, struct error *err);

/* Edits the change. On failure `culprit` has the command to blame. */
int script_parse(const char *text, size_t size, const struct origin *origin, struct change *change, struct buf *culprit,
		 struct error *err);
/* Parses and applies, and writes any refusal to error_log. */
int script_run(struct scene *scene, const char *text, size_t size, const struct origin *origin, const char *where,
	       struct error *err);
