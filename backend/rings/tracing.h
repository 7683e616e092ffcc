/*
 * The life of one CPU's tracer.
 *
 *          start             pause
 *   OFF ----------> ON ---------------> PAUSED
 *                  ^  |                   |
 *             room |  | it stopped        | resume
 *                  |  v                   |
 *                  FULL <-----------------+
 *                  ^  |
 *       trace came |  | room, after a start that failed
 *                  |  v
 *               RESTARTING
 *
 * A stop leads from every state to OFF, and a pause from every state but OFF to PAUSED. The kernel's event is enabled
 * in ON and RESTARTING alone. Leaving those two notes a hole where the trace then ends, so every jump has its row.
 *
 * Only FULL enables the event, and only when the ring has room. Linux's drivers fail without a word on a ring that has
 * none, and the perf core then keeps a request to disable the event. It acts on that at the next wake-up or context
 * switch after a good start. The kernel also starts events by itself, at each context switch of a target, so that
 * cannot always be avoided. RESTARTING waits until the event has run, and then switches it off and on once more.
 */
#pragma once

#include "backend/capture/capture.h"
#include "backend/rings/restart.h"

enum tracing_state {
	TRACING_OFF,
	TRACING_ON,
	TRACING_PAUSED, /* for a flush or a snapshot */
	TRACING_FULL,   /* wanted, and waiting for room in its ring */
	TRACING_RESTARTING,
};

/* The newest hole in the trace, by positions in the AUX ring. It grows over the padding that drivers add to it. */
struct open_hole {
	bool is_open; /* no trace has been seen after it */
	bool is_loss; /* the ring was full, as against a pause that was asked for */
	bool restarted;
	uint64_t start, end;
};

struct tracing {
	enum tracing_state state;
	struct restart restart;
	struct open_hole hole;
	bool stop_reported;  /* a record said that the tracer stopped; acted on after the drain's pass */
	bool may_relapse;    /* some thread's event may still carry a request to disable it */
	uint64_t refused_ns; /* the time that the events had spent enabled and not running, when they last ran well */
};

struct drain;

/* Each of these takes the drain's lock, and does nothing where there is no tracer. */
void tracing_start(struct drain *drain);
/* Like tracing_start, for a tracer that the kernel will enable at the target's exec. */
void tracing_expect_start(struct drain *drain);
void tracing_stop(struct drain *drain);
/* Makes the hardware publish what it holds. `cause` is GAP_FLUSH or GAP_SNAPSHOT. */
void tracing_pause(struct drain *drain, enum gap_cause cause);
void tracing_resume(struct drain *drain);
/* Repeats the last switch, for the target's children that were being born and missed it. */
void tracing_switch_again(struct drain *drain);

/* The rest is for the drain, which holds its lock. */

/* The kernel says that the tracer stopped at this position of the ring. */
void tracing_note_stop(struct drain *drain, uint64_t position, uint64_t time_ns);
/* The ring's bytes up to this position are about to be released. */
void tracing_see_bytes(struct drain *drain, uint64_t position);
/* Turns off a tracer that has stopped, or may have. True if so: the hardware may then have published more. */
bool tracing_check(struct drain *drain, bool ring_was_full);
/* Turns a waiting tracer on, if there is room. */
void tracing_use_room(struct drain *drain);
