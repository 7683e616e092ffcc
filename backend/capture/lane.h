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
	bool names_expired;  /* the journal has dropped sideband that this lane's data may need */
	struct job *on_room; /* posted when a reader makes room for a stalled producer */
	/* Posted to have a worker fault memory in before the producer needs it. lane_memory.c says why. */
	struct job *on_growth;
	struct stats stats;
	gap_list gaps;
	struct gap_total gap_totals[GAP_CAUSES][2]; /* by cause, for the records and for the trace */
	uint64_t gap_serial;                        /* counts the changes to those two */
	uint64_t records;                           /* the sum of its segments' counts, since the last reset */
};

/* Also reserves a place in the capture's list, so that capture_add_lane cannot fail. */
struct lane *lane_new(struct capture *capture, int cpu);
struct lane *lane_get(struct lane *lane);
void lane_put(struct lane *lane);
void lane_set_running(struct lane *lane, bool running);
/* Sets the jobs that the lane posts. The job `on_growth` must call lane_grow. */
void lane_set_jobs(struct lane *lane, struct job *on_room, struct job *on_growth);
void lane_grow(struct lane *lane);

/* The functions below are for the lane's producer, which is one thread at a time. */

/* Wakes the readers of what was committed. Waking them for each commit would cut their reads short. */
void lane_announce(struct lane *lane);

/* A piece is the trace that the hardware published at once, so no packet crosses its ends. */
struct aux_piece {
	const uint8_t *bytes[2]; /* two parts, for a ring that wraps */
	size_t size[2];
	uint64_t reference;
	/* For the copy of an overwriting ring. Such a copy repeats the bytes of earlier ones, so it replaces them. */
	bool replaces, starts_clean, never_wrapped;
	uint64_t ring_offset; /* what the kernel's AUX records call its first byte */
};

static inline size_t aux_piece_bytes(const struct aux_piece *piece)
{
	return piece->size[0] + piece->size[1];
}

/* Copies and publishes the whole piece, or else nothing, with -ENOBUFS. With `force` it may use the overflow. */
int lane_append_aux(struct lane *lane, const struct aux_piece *piece, bool force);
/* Copies `size` bytes of the piece, from `done` bytes into it. */
void aux_piece_copy(uint8_t *to, const struct aux_piece *piece, size_t done, size_t size);
/* Publishes a piece that aux_piece_copy has already put in a chunk of its own. */
int lane_adopt_aux(struct lane *lane, const struct aux_piece *piece, struct chunk *chunk, uint64_t time_ns);
void lane_count(struct lane *lane, enum stat_key key, uint64_t amount);
void lane_set_ring_stats(struct lane *lane, const uint64_t values[STAT_RECORDS]);
/* Lists and counts a gap that begins `ahead` bytes past the end of the lane's trace (with `aux`) or of its records. */
void lane_note_gap(struct lane *lane, enum gap_cause cause, bool aux, int64_t ahead, uint64_t size, uint64_t time_ns);
/*
 * Gives up the next `size` bytes of trace, for which there was no room. The offsets of gaps that were already listed
 * beyond them are corrected.
 */
void lane_note_undrained(struct lane *lane, uint64_t size);
/* Lists a gap in the newest copy of an overwriting ring. If an earlier copy had the same gap, its row is moved. */
void lane_place_gap(struct lane *lane, const struct gap *gap);
/* The tracer is starting. If the lane has trace from an earlier run, notes the hole between the two. */
void lane_note_start(struct lane *lane, int64_t ahead);
/* Zeroes the statistics, and hides the backlog from new readers. */
void lane_reset(struct lane *lane);

/* These two do not take the lock. The caller holds it, or is building a capture that has no readers yet. */
/* The first AUX offset at or after a position of the trace's backlog where decoding can start. */
uint64_t lane_aux_start(const struct lane *lane, uint64_t position);
void lane_add_gap(struct lane *lane, const struct gap *gap);
