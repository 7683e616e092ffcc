/*
 * A capture holds what was recorded, whether it comes from live rings, a snapshot or a perf.data file.
 *
 * Each CPU has a lane, which holds its samples and its hardware trace. One journal holds the sideband of all CPUs: the
 * COMM, MMAP, FORK and EXIT records that give names to threads and addresses. Readers use cursors.
 *
 * To publish data is to make it visible to readers. Everything published gets the next number of one sequence, and
 * cursors merge the lanes and the journal by that number. So all readers get the same bytes, and sideband always comes
 * before what it explains. A merge by time would depend on when each reader looked.
 *
 * One lock guards the lanes, the journal and the cursors, and only this folder takes it. The data itself is copied in
 * and read without it.
 */
#pragma once

#include "backend/capture/lane.h"
#include "backend/capture/tasks.h"
#include "backend/perfdata/sample.h"
#include "backend/tracers/tracer.h"
#include "machine.h"
#include "workers.h"

/* An event whose records may appear. In a live capture its id is its index plus one, on every CPU and thread. */
struct declared_event {
	uint64_t seq;
	union attr attr;
	char *name;
	char *tracepoint; /* SYSTEM/NAME */
	struct buf format;
	/* For the capture's first tracer: its TIME_CONV and AUXTRACE_INFO records. */
	struct buf trace_info;
};

void declared_event_free(struct declared_event *event);

struct capture;
struct recording;
struct text_log;

struct capture *capture_new(void);
struct capture *capture_get(struct capture *capture);
void capture_put(struct capture *capture);

/*
 * Declares an event, unless one with this name and attr exists. Returns its id, or 0 if memory ran out or the
 * tracepoint's format could not be read. Readers do not see a new event until capture_publish_events.
 */
uint64_t capture_declare(struct capture *capture, const char *name, const union attr *attr, const char *tracepoint,
			 const struct buf *trace_info);
/*
 * Adds a copy of the event, without looking for a duplicate. 0 or -ENOMEM. Outside this folder, call it only before the
 * capture has readers.
 */
int capture_add_event(struct capture *capture, const struct declared_event *model);
/* Says how a new run records: whether the AUX ring overwrites, and which thread AUXTRACE records name. */
void capture_set_mode(struct capture *capture, bool overwrite, uint32_t traced_tid);
/* Names the tracer, and the event that carries the sideband. NULL or 0 keeps the present one. */
void capture_set_sources(struct capture *capture, const struct tracer *tracer, uint64_t sideband_id);
/* Has the first loss, and the first after each reset, announced in this log. */
void capture_set_notices(struct capture *capture, struct text_log *notices);
/* Shows readers the events that were declared since the last call. */
void capture_publish_events(struct capture *capture);
/* Forgets the events that were declared and not yet published, as after a command that failed. */
void capture_withdraw_events(struct capture *capture);
/* NULL if the index is past the last published event. An event never changes or moves, so the pointer may be kept. */
const struct declared_event *capture_event(struct capture *capture, size_t index);
size_t capture_event_count(struct capture *capture);
/* The index of the event that a record's id means, or UNKNOWN. Id 0, on records that perf made up, is the first. */
uint64_t capture_event_index(const struct capture *capture, uint64_t id);
/* The lane that a record belongs to, or ALL_CPUS if it does not say. */
int capture_lane_of(const struct capture *capture, const struct stamp *stamp);
/* Describes the machine that it was recorded on. */
const struct machine_identity *capture_identity(const struct capture *capture);
/* The size of the largest perf_event_attr among its events. */
uint32_t capture_attr_size(struct capture *capture);
/* NULL if it has no hardware trace. */
const struct tracer *capture_tracer(struct capture *capture);

/* These take no lock, so they are cheap enough to call for each record. */

/* The file that its bytes lie in. NULL for a live capture or a snapshot. */
const struct recording *capture_recording(const struct capture *capture);
/* Whether its lanes are threads and not CPUs, as after `perf record --per-thread`. */
bool capture_is_per_thread(const struct capture *capture);
/* Whether it is a flight recorder, whose AUX rings overwrite their oldest bytes. */
bool capture_overwrites(const struct capture *capture);
/* The thread that AUXTRACE records name: the target's first, or NO_PID if whole CPUs are traced. */
uint32_t capture_traced_tid(const struct capture *capture);
/* Added to a record's time, this gives the time of day. */
int64_t capture_realtime_offset_ns(const struct capture *capture);
/* The lane for the statistics and gaps that belong to no CPU. It holds no data. */
struct lane *capture_common_lane(const struct capture *capture);
/* These two are for the thread that adds lanes, or for a capture that no longer changes. Lanes are in CPU order. */
size_t capture_lane_count(const struct capture *capture);
int capture_lane_cpu(const struct capture *capture, size_t index);

/* Adds a lane, replacing any that its CPU had. Readers of the old lane still get what that holds. */
void capture_add_lane(struct capture *capture, struct lane *lane);
/* Gives each reader whose lanes have all stopped its end of file, after what is now published. */
void capture_end_stopped_readers(struct capture *capture);
/* Says that nothing more will ever be published, so that readers end and do not wait. */
void capture_seal(struct capture *capture);
/*
 * Makes a snapshot: a copy that shares the data's memory and never changes. It counts against the memory budget, and is
 * NULL if that has no room.
 */
struct capture *capture_freeze(struct capture *capture, uint64_t *needed_bytes);

/* Publishes whole sideband records, which must be in time order. -ENOMEM if they had to be dropped. */
int capture_add_sideband(struct capture *capture, struct buf *records);
/* Publishes sideband for each thread and mapping in `now` that the journal does not yet describe. 0 or -ENOMEM. */
int capture_add_tasks(struct capture *capture, const struct tasks *now);
/*
 * Publishes a tick, which lets readers sort by time. It promises that every record older than `horizon_ns` has been
 * published, except in lanes that have reported a stall (see backlog_set_stall).
 */
void capture_tick(struct capture *capture, uint64_t horizon_ns);
/* Whether anything needs ticks now. If not, the caller may stop its timer: `sleeper` is woken when that changes. */
bool capture_is_watched(struct capture *capture, struct waiter *sleeper);
void capture_forget_sleeper(struct capture *capture, struct waiter *sleeper);

/* The time at which it last stopped or was frozen. While it runs, the present time. */
uint64_t capture_end_time(struct capture *capture);
/* While it runs, the present time. Otherwise that of its newest record, or at which its last trace was drained. */
uint64_t capture_newest_time(struct capture *capture);
/* The time of the oldest sample that a full backlog has left in a ring, or NOT_STALLED. */
uint64_t capture_stall_time(struct capture *capture);
/* The id of the event that carries the sideband. Records that we make up carry it too. */
uint64_t capture_sideband_id(struct capture *capture);
bool capture_has_sideband(struct capture *capture);
/* The memory that its backlogs and its journal now take from the budget. */
uint64_t capture_held_bytes(struct capture *capture);
/* Sets the journal's limit in proportion to `backlog_bytes`, the sum of all the backlogs' limits. */
void capture_fit_journal(struct capture *capture, uint64_t backlog_bytes);
/*
 * A CPU's lane, or NULL. It takes no lock: outside this folder, use it only on a capture whose lanes no longer change.
 */
struct lane *capture_lane(const struct capture *capture, int cpu);
