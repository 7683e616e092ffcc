/* A live instance: a set of open events, and what they have recorded. Safe from any thread. */
#pragma once

#include "backend/capture/cursor.h"
#include "backend/instance/reading.h"
#include "backend/output/text_log.h"

#define NOTICES_HEADER "time_ns\tkind\tdetail\n"
#define INTERVALS_HEADER "time_ns\tcpu\tevent\tdelta\trunning_share\tstart_ns\n"

struct instance;

/* All that a snapshot or a recording shows. It never changes. */
struct frozen {
	struct capture *capture;
	struct config config;
	struct cpuset cpus;
	reading_list readings;
	struct buf status; /* every line but the state */
	struct text_log *notices, *intervals;
	uint64_t charged; /* to the budget, for the two logs */
};

void frozen_fini(struct frozen *frozen);

struct snapshot_request {
	const char *name;    /* NULL from a trigger */
	char listed_as[256]; /* set to the name that it got */
	uint64_t paused_ns;  /* set to the moment at which the tracers were off */
};

/*
 * The owner's callback for a snapshot. It checks that there is room for one, calls snapshot_take, and lists the result.
 * The configuration cannot change while it runs.
 */
typedef int (*snapshot_keeper)(void *owner, struct snapshot_request *request, struct error *err);
/* Only for a snapshot_keeper. After a failure the caller still has to call frozen_fini. */
int snapshot_take(struct instance *instance, struct snapshot_request *request, struct frozen *frozen,
		  struct error *err);

/* `name` is for messages, and must outlive it. */
struct instance *instance_new(const char *name, snapshot_keeper keep_snapshot, void *owner);
/* Stops for good, and ends every stream. With `keep`, the totals and the capture stay readable. */
void instance_close(struct instance *instance, bool keep);
void instance_free(struct instance *instance);
int instance_edit(struct instance *instance, change_editor edit, void *context, struct error *err);
/* Reopens the events that were lost when a CPU went offline. */
void instance_follow_cpus(struct instance *instance);
/* Brings the statistics up to date, and gives the capture. */
struct capture *instance_refresh(struct instance *instance, int cpu);
int instance_readings(struct instance *instance, int cpu, reading_list *readings);
enum run_state instance_state(struct instance *instance, int cpu);
int instance_snapshot(struct instance *instance, const char *name, struct error *err);
/* These two are as scene_watch and scene_unwatch. */
uint64_t instance_watch(struct instance *instance, struct waiter *waiter, uint64_t seen);
void instance_unwatch(struct instance *instance, struct waiter *waiter);
struct cursor *instance_cursor(struct instance *instance, int cpu, enum cursor_kind kind, struct job *wake);
uint64_t instance_window(struct instance *instance);
void instance_print_control(struct instance *instance, int cpu, struct buf *out);
void instance_print_status(struct instance *instance, struct buf *out);
struct stream *instance_open_notices(struct instance *instance, struct job *wake);
struct stream *instance_open_intervals(struct instance *instance, struct job *wake);
/* Some events take milliseconds to close, so a worker does that. This waits for it, up to a time. */
void instances_await_closing(uint64_t deadline_ns);
