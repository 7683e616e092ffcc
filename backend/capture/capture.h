/*
 * A capture: what was recorded, wherever it came from.
 *
 * Each CPU has a lane, which holds its samples and its trace. One journal holds the sideband of all CPUs. Everything
 * published gets the next number of one sequence, and cursors read in that order, so all readers see the same stream.
 *
 * The capture's lock guards its lanes, journal and cursors. Bytes are copied in and read outside it.
 */
#pragma once

#include "backend/capture/backlog.h"
#include "backend/capture/journal.h"
#include "backend/perfdata/sample.h"
#include "backend/tracers/tracer.h"
#include "machine.h"
#include "workers.h"

#define UNKNOWN UINT64_MAX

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

enum stat_key {
	STAT_DATA_SIZE,
	STAT_DATA_HEAD,
	STAT_DATA_TAIL,
	STAT_AUX_SIZE,
	STAT_AUX_HEAD,
	STAT_AUX_TAIL,
	STAT_RECORDS,
	STAT_SAMPLES,
	STAT_AUX_BYTES,
	STAT_LOST_RECORDS,
	STAT_AUX_TRUNCATED,
	STAT_AUX_PARTIAL,
	STAT_AUX_COLLISIONS,
	STAT_AUX_RESTARTS,
	STAT_THROTTLES,
	STAT_BACKLOG_BYTES,
	STAT_AUX_FIRST_OFFSET,
	STAT_READERS,
	STAT_OVERRUNS,
	STAT_OVERRUN_BYTES,
	STAT_WAKEUPS,
	STAT_COUNT,
};

struct stats {
	uint64_t values[STAT_COUNT];
	bool incomplete;
};

enum gap_cause {
	GAP_LOST_RECORDS,
	GAP_LOST_SIDEBAND,
	GAP_TRUNCATED,
	GAP_PARTIAL,
	GAP_OVERRUN,
	GAP_SIDEBAND_EXPIRED,
	GAP_UNDRAINED,
	GAP_CUT_SHORT,
	GAP_MORE,
	/* From here on, the hole was asked for or is not ours, and the capture stays complete. */
	GAP_FLUSH,
	GAP_SNAPSHOT,
	GAP_OFFLINE,
	GAP_REOPENED,
	GAP_STOPPED,
};

struct gap {
	uint64_t time_ns, offset, size;
	int cpu;
	bool aux;
	enum gap_cause cause;
	bool of_tracer; /* the lost records explain the trace, and no sample is among them */
};

typedef VEC(struct gap) gap_list;

const char *gap_cause_name(enum gap_cause cause);

struct lane {
	int refs;
	struct capture *capture;
	int cpu;
	bool running;
	struct backlog backlogs[BACKLOG_KINDS];
	uint64_t record_bytes, aux_bytes;
	uint64_t aux_floor;  /* new readers take no AUX bytes before this offset */
	uint64_t aux_clean;  /* an offset known to begin a packet */
	bool names_expired;  /* the journal has forgotten some of the time since the lane began */
	struct job *on_room; /* posted when a reader makes room for a stalled producer */
	/* Fresh memory can take milliseconds to fault in, in a virtual machine above all, so a job does that ahead. */
	struct job *on_growth;
	struct stats stats;
	gap_list gaps;
};

struct cursor;
struct playback;
struct recording;

/* How a capture whose bytes lie in a file gets at them. The reader of the file supplies these. */
struct recording_operations {
	/* The cursor's next stretch of records, or the tick that follows one. Returns as cursor_next. */
	int (*play)(struct cursor *cursor, struct segment *segment);
	void (*end_playback)(struct playback *playback);
	int (*read)(const struct recording *recording, uint64_t offset, void *bytes, size_t size);
	void (*free)(struct recording *recording);
};

struct capture {
	int refs;
	pthread_mutex_t lock;
	uint64_t seq;
	bool overwrite, sealed;
	VEC(struct declared_event *) events;
	size_t published_events;
	uint64_t sideband_id;
	const struct tracer *tracer;
	uint32_t traced_tid;        /* what AUXTRACE records name: a target's first thread, or NO_PID */
	int64_t realtime_offset_ns; /* measured once, so that a snapshot's files never change */
	uint64_t stopped_ns;        /* when a lane last did */
	VEC(struct lane *) lanes;   /* in CPU order */
	struct lane *common;        /* holds only the statistics and gaps that belong to no lane */
	struct journal journal;
	struct cursor *cursors;
	struct waiter *waiters, *sleepers; /* readers that wait for data; recorders that wait for readers */
	int readers;
	/* The rest is for a capture whose bytes lie in a file, and never changes. */
	struct recording *recording;
	const struct recording_operations *operations;
	struct machine_identity identity;
	struct map event_ids; /* from an id to its event's index */
	bool per_thread;      /* lanes are threads, not CPUs */
};

struct capture *capture_new(void);
struct capture *capture_get(struct capture *capture);
void capture_put(struct capture *capture);

/* Gives the event's id, or 0 without memory. New events stay unseen until capture_publish_events. */
uint64_t capture_declare(struct capture *capture, const char *name, const union attr *attr, const char *tracepoint,
			 const struct buf *trace_info);
/* Adds a copy, whether or not there is one like it. Needs the lock once there can be readers. */
bool capture_add_event(struct capture *capture, const struct declared_event *model);
void capture_publish_events(struct capture *capture);
void capture_withdraw_events(struct capture *capture);
/* Declared events never change or move. NULL past the last published. */
const struct declared_event *capture_event(struct capture *capture, size_t index);
size_t capture_event_count(struct capture *capture);
/* The index of the event that a record's id means, or UNKNOWN. Id 0, on records that perf made up, is the first. */
uint64_t capture_event_index(const struct capture *capture, uint64_t id);
/* The lane that a record belongs to, or ALL_CPUS if it does not say. */
int capture_lane_of(const struct capture *capture, const struct stamp *stamp);
/* Of the machine that it was recorded on. */
const struct machine_identity *capture_identity(const struct capture *capture);
/* That of its largest attr. */
uint32_t capture_attr_size(struct capture *capture);
const struct tracer *capture_tracer(struct capture *capture);

/* The lane takes its CPU's place; readers of the one before still get what it holds. */
void capture_add_lane(struct capture *capture, struct lane *lane);
/* Gives each reader whose lanes have all stopped its end of file, after what is now published. */
void capture_end_stopped_readers(struct capture *capture);
/* Nothing more will ever be published. */
void capture_seal(struct capture *capture);
/* A copy that shares the chunks and never changes. It counts against the budget; NULL if that has no room. */
struct capture *capture_freeze(struct capture *capture, uint64_t *needed_bytes);

/* Publishes whole sideband records in time order. False if they had to be dropped. */
bool capture_add_sideband(struct capture *capture, const struct buf *records);
/* Publishes whatever `now` holds that readers have not been told. */
bool capture_add_tasks(struct capture *capture, const struct tasks *now);
/* Promises that every record older than this is published, or stalled in a lane that says so. */
void capture_tick(struct capture *capture, uint64_t horizon_ns);
/* Whether anything needs ticks. If not, the sleeper is woken when that changes. */
bool capture_is_watched(struct capture *capture, struct waiter *sleeper);
void capture_forget_sleeper(struct capture *capture, struct waiter *sleeper);
/* Wakes the sleepers if it is now watched. Needs the lock. */
void capture_rouse(struct capture *capture);
/* Wakes the readers that wait for data. Needs the lock. */
void capture_wake_readers(struct capture *capture);

/* When it last stopped or was frozen; while it runs, now. */
uint64_t capture_end_time(struct capture *capture);
uint64_t capture_end_time_locked(const struct capture *capture);
uint64_t capture_sideband_id(struct capture *capture);
/* Counts, as an overrun, a segment that a spool took and could not write. */
void capture_note_unwritten(struct capture *capture, const struct segment *segment);

/* For one CPU or ALL_CPUS. False if that CPU has no lane. */
bool capture_stats(struct capture *capture, int cpu, struct stats *stats);
bool capture_gaps(struct capture *capture, int cpu, gap_list *gaps);
/* Needs the lock. */
struct lane *capture_lane(const struct capture *capture, int cpu);

/* Also makes room for it in the capture's list, so that adding it cannot fail. */
struct lane *lane_new(struct capture *capture, int cpu);
struct lane *lane_get(struct lane *lane);
void lane_put(struct lane *lane);
void lane_set_running(struct lane *lane, bool running);
/* `on_growth` is to call lane_grow. */
void lane_set_jobs(struct lane *lane, struct job *on_room, struct job *on_growth);
void lane_grow(struct lane *lane);

/* The producer's side: one thread at a time. */

/* Wakes the readers of what was committed. Waking them for each commit would cut their reads short. */
void lane_announce(struct lane *lane);

struct aux_piece {
	const uint8_t *bytes[2]; /* two parts, for a ring that wraps */
	size_t size[2];
	uint64_t reference;
	/* For the copy of an overwriting ring, which repeats older ones. */
	bool replaces, starts_clean, never_wrapped;
	uint64_t ring_offset; /* what the kernel's AUX records call its first byte */
};

static inline size_t aux_piece_bytes(const struct aux_piece *piece)
{
	return piece->size[0] + piece->size[1];
}

/* Copies and publishes all of the piece, or nothing. */
bool lane_append_aux(struct lane *lane, const struct aux_piece *piece, bool force);
/* Copies `size` bytes of the piece, from `done` bytes into it. */
void aux_piece_copy(uint8_t *to, const struct aux_piece *piece, size_t done, size_t size);
/* Publishes a piece that aux_piece_copy has already put in a chunk of its own. */
bool lane_adopt_aux(struct lane *lane, const struct aux_piece *piece, struct chunk *chunk, uint64_t time_ns);
void lane_count(struct lane *lane, enum stat_key key, uint64_t amount);
void lane_set_ring_stats(struct lane *lane, const uint64_t values[STAT_RECORDS]);
/* A hole `ahead` bytes past what the lane now holds of that stream. Also counts it in the statistics. */
void lane_note_gap(struct lane *lane, enum gap_cause cause, bool aux, int64_t ahead, uint64_t size, uint64_t time_ns);
/* The next `size` bytes of trace had no room and are given up. Holes that were noted beyond them move up. */
void lane_note_undrained(struct lane *lane, uint64_t size);
/* Lists a hole at an offset into the newest history. If an earlier history had it, its row moves there. */
void lane_place_gap(struct lane *lane, const struct gap *gap);
/* The tracer is starting. If the lane has trace from an earlier run, notes the hole between the two. */
void lane_note_start(struct lane *lane, int64_t ahead);
/* Zeroes the statistics, and hides the backlog from new readers. */
void lane_reset(struct lane *lane);

/* These need the lock. */
/* The first AUX offset at or after a position of the trace's backlog where decoding can start. */
uint64_t lane_aux_start(const struct lane *lane, uint64_t position);
void lane_add_gap(struct lane *lane, const struct gap *gap);
