/*
 * A capture's sideband, in bounded memory. The capture's lock guards it.
 *
 * When it grows too large, threads that came and went without being recorded are cut out. If that is not enough,
 * it borrows room that the backlogs are not using. Past that,
 * its older half is folded into one batch that describes the tasks as they then stood.
 */
#pragma once

#include "backend/capture/tasks.h"

/* Records that were published together. A batch with no bytes is a tick. */
struct batch {
	uint64_t seq, time_ns;
	size_t offset;
	uint32_t size;
	bool is_base;
};

struct journal {
	struct buf bytes;
	VEC(struct batch) batches;
	uint64_t limit, charged;
	uint64_t backlog_bytes; /* the limits of all the backlogs together */
	uint64_t next_try;      /* the size at which compacting is worth its time again */
	uint64_t horizon_ns;    /* of the newest tick */
	uint64_t data_seq;      /* the sequence number of the newest data at that tick */
	int idle_ticks;
	uint32_t *seen; /* by a hash of the id: the second in which a thread or process was last recorded */
};

int journal_init(struct journal *journal);
/* Sets its limit, in proportion to the backlogs that it describes. */
void journal_fit(struct journal *journal, uint64_t backlog_bytes);
void journal_fini(struct journal *journal);
int journal_copy(struct journal *copy, const struct journal *journal);
uint64_t journal_bytes(const struct journal *journal);
/* The first batch numbered `seq` or later. */
const struct batch *journal_find(const struct journal *journal, uint64_t seq);
/* 0, or -ENOMEM if memory= has no room for the records. */
int journal_append(struct journal *journal, uint64_t seq, uint64_t time_ns, const void *records, size_t size);
bool journal_is_due(const struct journal *journal);
/*
 * Shrinks a journal that is due. `backlogs_held` is what the backlogs now take. Returns 0, or a time before which
 * samples may have lost the names of their threads and mappings.
 */
uint64_t journal_compact(struct journal *journal, uint64_t sideband_id, uint64_t backlogs_held);

#define SEEN_SLOTS 65536

/*
 * Notes that a thread or process appears in the data, so that its sideband is kept. Needs no lock. If two ids share a
 * slot, records are merely kept longer.
 */
static inline void journal_note_seen(struct journal *journal, uint32_t id, uint64_t time_ns)
{
	uint32_t *slot = &journal->seen[id % SEEN_SLOTS], second = (uint32_t)(time_ns / NS_PER_S) + 1;

	if (__atomic_load_n(slot, __ATOMIC_RELAXED) < second)
		__atomic_store_n(slot, second, __ATOMIC_RELAXED);
}
