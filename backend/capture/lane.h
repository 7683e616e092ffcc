/*
 * A lane: everything that a capture holds for one CPU, or for one thread of a per-thread recording.
 *
 * This header is for producers: the drain of a live CPU, and the indexer of a recording. Readers use cursor.h.
 * The capture's lock guards a lane. The functions here take it themselves, unless they say otherwise.
 */
#pragma once

#include "backend/capture/backlog.h"
#include "backend/capture/stats.h"
#include "workers.h"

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
int lane_append_aux(struct lane *lane, const struct aux_piece *piece, bool force);
/* Copies `size` bytes of the piece, from `done` bytes into it. */
void aux_piece_copy(uint8_t *to, const struct aux_piece *piece, size_t done, size_t size);
/* Publishes a piece that aux_piece_copy has already put in a chunk of its own. */
int lane_adopt_aux(struct lane *lane, const struct aux_piece *piece, struct chunk *chunk, uint64_t time_ns);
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
