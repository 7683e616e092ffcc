#pragma once

#include <sys/syscall.h>

/*
 * System calls that almost nothing else makes, and that do no harm whatever their first argument. Their tracepoints
 * give exact counts on a busy machine. The first is the workload's default; each running test borrows one of the rest.
 */
static const struct rare_call {
	const char *name;
	const char *field; /* the tracepoint's name for the first argument */
	long number;
} rare_calls[] = {
	{ "io_cancel", "ctx_id", SYS_io_cancel },
	{ "timer_getoverrun", "timer_id", SYS_timer_getoverrun },
	{ "timer_gettime", "timer_id", SYS_timer_gettime },
	{ "timerfd_gettime", "ufd", SYS_timerfd_gettime },
	{ "sched_rr_get_interval", "pid", SYS_sched_rr_get_interval },
	{ "getitimer", "which", SYS_getitimer },
};

#define RARE_CALLS (sizeof(rare_calls) / sizeof(*rare_calls))
