/* The command line, as a person or mount(8) gives it. */
#pragma once

#include "loop.h"

struct options {
	const char *source, *mountpoint;
	const char *group, *readers, *config, *spool, *sysfs, *symfs, *kallsyms, *event;
	uint64_t memory_bytes;
	enum engine_choice engine;
	int loops;
	unsigned long flags;     /* MS_RDONLY, MS_NOEXEC and the others that belong to a mount */
	const char *contexts[4]; /* SELinux's options, as NAME=VALUE */
	const char *own_option;  /* the name of one of our own options that was given, if any was */
	bool foreground;
	bool live; /* the source is this machine */
	enum { ACTION_MOUNT, ACTION_REMOUNT, ACTION_HELP, ACTION_VERSION } action;
};

/* The options point into `argv`, and cut it up. */
int options_parse(int argc, char **argv, struct options *options, struct error *err);
/* Whether a source means this machine, and not a recording. */
bool source_is_live(const char *source);
void options_help(struct buf *out);
