/*
 * What the parts of timeline.json share: the Trace Event format, the threads' names, and the tracks that hold slices.
 *
 * The slices of one track must nest, and a thread has only one track of its own, which is all that speedscope and
 * DevTools draw. So that goes to the most exact kind of slice that the capture has: a trace's calls, or else timed
 * calls, or else samples and switches. Any other kind gets a side track, made of the format's asynchronous events.
 */
#pragma once

#include "backend/summary/scope.h"

struct track {
	uint32_t pid, tid;
	uint64_t side_id;           /* 0 for the thread's own track */
	char title[24];             /* of a side track */
	uint64_t first_ns, last_ns; /* what has been drawn on it */
	uint64_t edge_ns;           /* see track_edge */
};

struct chart {
	struct buf *out;
	struct scope scope;
	struct selection asked;    /* the scope's selection, before it chose one event */
	const struct tasks *tasks; /* as of the last record that has been drawn */
	struct map comms;          /* from a thread_key to the name that was last written */
	VEC(struct track *) tracks;
	uint64_t side_ids;
	uint64_t untimed_ns; /* stands in for the time of a trace that has none */
};

/* Parts work for a short while at each step, which returns 1, 0 at the end, or -errno. */
struct chart_part {
	int (*step)(struct chart_part *part);
	void (*free)(struct chart_part *part);
};

/* Each returns NULL if the capture has nothing for it, or with `out->failed` set if memory ran out. */
struct chart_part *chart_trace(struct chart *chart);
struct chart_part *chart_timed_calls(struct chart *chart, bool aside);
struct chart_part *chart_records(struct chart *chart, bool aside);
/* Adds the counters, marks and gaps. */
void chart_logs(struct chart *chart);

static inline uint64_t thread_key(const struct stamp *stamp)
{
	return (uint64_t)stamp->pid << 32 | stamp->tid;
}

/* The idle task's id, and an unknown one, stand for another task on each CPU. */
static inline bool is_one_thread(const struct stamp *stamp)
{
	return stamp->tid && stamp->tid != NO_PID;
}

/* Adds a JSON string that holds a raw name as the tables write it. */
void json_name(struct buf *out, const char *name);
/* The same for text that is already in the tables' form. */
void json_text(struct buf *out, const char *text, size_t size);
void json_microseconds(struct buf *out, uint64_t ns);
/* Adds the start of an event, with the comma before it. The caller closes it. `name` may be NULL. */
void json_event(struct buf *out, char phase, const char *name, const struct stamp *stamp);

/* Writes the names of the thread and its process, if the thread's has changed. NULL stands for its name in `tasks`. */
void chart_name_thread(struct chart *chart, const struct tasks *tasks, const struct stamp *stamp, const char *comm);
/* Adds a sample, and leaves its "args" open. */
void chart_sample(struct chart *chart, const char *event, const struct stamp *stamp, const struct location *location);
/* A side track with that title, or for NULL the thread's own. The chart owns it. NULL without memory. */
struct track *chart_track(struct chart *chart, const struct stamp *stamp, const char *title);
/* Labels the side tracks, once all is drawn. */
void chart_label_tracks(struct chart *chart);
void chart_fini(struct chart *chart);

/*
 * The time at which to draw the next start or end of a slice: `time_ns`, or 1 ns after the previous one. Viewers sort
 * by time, and each has its own guess at how slices nest when times are equal.
 */
uint64_t track_edge(struct track *track, uint64_t time_ns);
/* Adds the start or the end of a call. */
void track_call_edge(struct buf *out, struct track *track, bool is_end, const char *name, uint64_t time_ns);
/* Adds a whole slice. `args` is a JSON object, or NULL. A side track has a category of its own. */
void track_slice(struct buf *out, struct track *track, const char *category, const char *name, uint64_t from_ns,
		 uint64_t to_ns, const char *args);
