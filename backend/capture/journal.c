#include "backend/capture/journal.h"

#include "budget.h"
#include "resident.h"

#define USUAL_LIMIT (2 * MIB)
#define LARGEST_LIMIT (32 * MIB)
/* Compacting holds the capture's lock for a time in proportion to the size, so borrowing has a limit too. */
#define LARGEST_LOAN (32 * MIB)
#define SMALLEST_LIMIT (256 * KIB)

int journal_init(struct journal *journal)
{
	*journal = (struct journal){ .limit = USUAL_LIMIT, .seen = calloc(SEEN_SLOTS, sizeof(*journal->seen)) };
	return journal->seen ? 0 : -ENOMEM;
}

void journal_fit(struct journal *journal, uint64_t backlog_bytes)
{
	journal->limit = min_u64(max_u64(backlog_bytes / 8, USUAL_LIMIT), LARGEST_LIMIT);
	journal->backlog_bytes = backlog_bytes;
}

void journal_fini(struct journal *journal)
{
	budget_give(journal->charged);
	buf_fini(&journal->bytes);
	vec_fini(&journal->batches);
	free(journal->seen);
}

uint64_t journal_bytes(const struct journal *journal)
{
	return journal->bytes.size + journal->batches.count * sizeof(struct batch);
}

static void charge(struct journal *journal)
{
	budget_give(journal->charged);
	journal->charged = journal_bytes(journal);
	budget_force(journal->charged);
}

/*
 * Sideband is small and names everything else, so it may use memory that is promised to others. A journal may always
 * be as large as compacting leaves it when memory is short.
 */
static bool may_hold(const struct journal *journal, uint64_t bytes)
{
	return bytes <= max_u64(journal->charged, 2 * SMALLEST_LIMIT) ||
	       budget_used() + (bytes - journal->charged) <= budget_limit();
}

int journal_copy(struct journal *copy, const struct journal *journal)
{
	buf_append(&copy->bytes, &journal->bytes);
	vec_each(batch, &journal->batches)
		if (!vec_push(&copy->batches, *batch))
			return -ENOMEM;
	charge(copy);
	return copy->bytes.failed ? -ENOMEM : 0;
}

const struct batch *journal_find(const struct journal *journal, uint64_t seq)
{
	size_t index = vec_bisect(&journal->batches, seq, <, seq);

	return index < journal->batches.count ? &journal->batches.items[index] : NULL;
}

int journal_append(struct journal *journal, uint64_t seq, uint64_t time_ns, const void *records, size_t size)
{
	struct batch batch = { .seq = seq, .time_ns = time_ns, .offset = journal->bytes.size, .size = (uint32_t)size };

	if (size && !may_hold(journal, journal_bytes(journal) + size)) {
		/* It cannot grow to the size that it was waiting for, so each refusal brings that size nearer. */
		journal->next_try -= min_u64(journal->next_try, size);
		return -ENOMEM;
	}
	if (!buf_room(&journal->bytes, size) || !vec_push(&journal->batches, batch)) {
		journal->bytes.failed = false;
		return -ENOMEM;
	}
	buf_add(&journal->bytes, records, size);
	charge(journal);
	return 0;
}

static bool seen_since(const struct journal *journal, uint32_t id, uint64_t time_ns)
{
	return __atomic_load_n(&journal->seen[id % SEEN_SLOTS], __ATOMIC_RELAXED) > time_ns / NS_PER_S;
}

/* One thread's life, from its FORK. Lives are in the order of birth, so parents come before their children. */
struct life {
	uint64_t born_ns;
	uint32_t tid;
	size_t process, parent, parent_process; /* indexes plus one; 0 for those older than the journal */
	bool ended, needed;
};

struct census {
	VEC(struct life) lives;
	struct map current; /* from a tid to its newest life */
};

static size_t life_of(const struct census *census, uint32_t tid)
{
	const struct map_slot *slot = map_find(&census->current, tid);

	return slot ? slot->number : 0;
}

/* The life that a record belongs to. A FORK begins the next one, counted in *born. */
static size_t owner_of(struct census *census, const uint8_t *record, size_t *born)
{
	uint32_t type = record_header(record).type;
	struct task_record task;

	if (type == PERF_RECORD_MMAP2)
		return life_of(census, load_u32(record + offsetof(struct mmap_record, pid)));
	if (type == PERF_RECORD_COMM)
		return life_of(census, load_u32(record + offsetof(struct comm_record, tid)));
	if (type != PERF_RECORD_FORK && type != PERF_RECORD_EXIT)
		return 0;
	memcpy(&task, record, sizeof(task));
	/* Without memory the FORK gets no owner, and take_census then gives up. */
	if (type == PERF_RECORD_FORK && !map_set_number(&census->current, task.tid, ++*born))
		return 0;
	return life_of(census, task.tid);
}

static bool take_census(const struct journal *journal, struct census *census)
{
	size_t born = 0;

	record_each(record, journal->bytes.data, journal->bytes.size) {
		size_t owner = owner_of(census, record, &born);
		uint32_t type = record_header(record).type;
		struct task_record task;

		if (type == PERF_RECORD_EXIT && owner && census->lives.items)
			census->lives.items[owner - 1].ended = record_trailer(record).time < journal->horizon_ns;
		if (type != PERF_RECORD_FORK)
			continue;
		memcpy(&task, record, sizeof(task));
		if (owner != born ||
		    !vec_push(&census->lives,
			      (struct life){ record_trailer(record).time, task.tid, life_of(census, task.pid),
					     life_of(census, task.ptid), life_of(census, task.ppid), false, false }))
			return false;
	}
	return true;
}

static void mark_needed(const struct journal *journal, struct census *census)
{
	for (size_t i = census->lives.count; i > 0; i--) {
		struct life *life = &census->lives.items[i - 1];
		const size_t sources[] = { life->process, life->parent, life->parent_process };

		life->needed |= !life->ended || seen_since(journal, life->tid, life->born_ns);
		/* Its name and its mappings may have come from these. */
		for (size_t j = 0; life->needed && j < COUNT_OF(sources); j++)
			if (sources[j])
				census->lives.items[sources[j] - 1].needed = true;
	}
}

static void cut_unneeded(struct journal *journal, struct census *census)
{
	size_t born = 0, size = 0, batches = 0;

	map_each(slot, &census->current)
		slot->number = 0;
	vec_each(batch, &journal->batches) {
		size_t start = size;

		for (size_t at = batch->offset, length; at < batch->offset + batch->size; at += length) {
			const uint8_t *record = (const uint8_t *)journal->bytes.data + at;
			size_t owner = owner_of(census, record, &born);

			length = record_header(record).size;
			if (!owner || owner > census->lives.count || census->lives.items[owner - 1].needed) {
				memmove(journal->bytes.data + size, record, length);
				size += length;
			}
		}
		if (size == start && batch->size)
			continue;
		batch->offset = start;
		batch->size = (uint32_t)(size - start);
		journal->batches.items[batches++] = *batch;
	}
	journal->batches.count = batches;
	journal->bytes.size = size;
}

static void prune(struct journal *journal)
{
	struct census census = { 0 };

	if (take_census(journal, &census)) {
		mark_needed(journal, &census);
		cut_unneeded(journal, &census);
	}
	vec_fini(&census.lives);
	map_fini(&census.current);
}

/* Applies the record, and returns whether that forgets what some recorded data may need. */
static bool fold_in(const struct journal *journal, struct tasks *tasks, const uint8_t *record, uint64_t time_ns)
{
	struct perf_event_header header = record_header(record);
	struct live_trailer who = record_trailer(record);
	bool exec = header.type == PERF_RECORD_COMM && header.misc & PERF_RECORD_MISC_COMM_EXEC;
	uint64_t replacements = tasks->replacements;

	tasks_apply(tasks, record, time_ns);
	if (exec || header.type == PERF_RECORD_EXIT)
		return seen_since(journal, who.tid, 0);
	if (tasks->replacements == replacements)
		return false;
	/* One thread may rename another, and a mapping serves the whole process. */
	if (header.type == PERF_RECORD_COMM)
		return seen_since(journal, load_u32(record + offsetof(struct comm_record, tid)), 0);
	return header.type == PERF_RECORD_KSYMBOL || header.type == PERF_RECORD_TEXT_POKE ||
	       seen_since(journal, who.pid, 0);
}

/* Replaces the first `count` batches with one, which is `base`. */
static bool replace_head(struct journal *journal, size_t count, struct buf *base)
{
	struct batch *last = &journal->batches.items[count - 1];
	size_t cut = last->offset + last->size, size = base->size;

	buf_add(base, journal->bytes.data + cut, journal->bytes.size - cut);
	/* A fork is one record, but a folded child lists all its mappings, so folding can make the journal larger. */
	if (base->failed || !may_hold(journal, base->size))
		return false;
	*last = (struct batch){ .seq = last->seq, .time_ns = last->time_ns, .size = (uint32_t)size, .is_base = true };
	vec_remove(&journal->batches, 0, count - 1);
	for (size_t i = 1; i < journal->batches.count; i++)
		journal->batches.items[i].offset += size - cut;
	buf_fini(&journal->bytes);
	journal->bytes = *base;
	*base = (struct buf){ 0 };
	return true;
}

static uint64_t fold(struct journal *journal, uint64_t sideband_id, uint64_t keep)
{
	uint64_t harmed = 0, left = journal_bytes(journal);
	struct tasks tasks = { 0 };
	size_t count = 0;
	SCOPED_BUF(base);

	for (; left > keep && count < journal->batches.count; count++) {
		const struct batch *batch = &journal->batches.items[count];

		record_each(record, journal->bytes.data + batch->offset, batch->size) {
			uint64_t time_ns = record_trailer(record).time;

			if (fold_in(journal, &tasks, record, time_ns ? time_ns : batch->time_ns))
				harmed = max_u64(harmed, time_ns);
		}
		left -= batch->size + sizeof(*batch);
	}
	/*
	 * With their own times, names do not reach back to older samples, and a file that was rebuilt since is noticed.
	 */
	tasks_describe(&tasks, NULL, &(struct live_trailer){ .time = OWN_TIMES, .id = sideband_id }, &base);
	base.failed |= tasks.failed;
	tasks_fini(&tasks);
	return count && replace_head(journal, count, &base) ? harmed : 0;
}

/* The first batch is as large as the machine is busy, and cannot shrink, so the limits are on the rest. */
static uint64_t past_base(const struct journal *journal)
{
	return journal_bytes(journal) - (journal->batches.count ? journal->batches.items[0].size : 0);
}

static uint64_t own_limit(const struct journal *journal)
{
	return budget_room() ? journal->limit : SMALLEST_LIMIT;
}

/* It borrows at most half of the free memory, since a snapshot needs as much again. */
static uint64_t loan(const struct journal *journal, uint64_t backlogs_held)
{
	uint64_t idle = journal->backlog_bytes - min_u64(journal->backlog_bytes, backlogs_held), room = budget_room();

	return room ? min_u64(min_u64(idle, LARGEST_LOAN), room / 2 + past_base(journal) / 2) : 0;
}

bool journal_is_due(const struct journal *journal)
{
	return past_base(journal) > max_u64(own_limit(journal), journal->next_try);
}

uint64_t journal_compact(struct journal *journal, uint64_t sideband_id, uint64_t backlogs_held)
{
	uint64_t limit = own_limit(journal) + loan(journal, backlogs_held), harmed = 0;

	RANKED(RANK_CAPTURE);
	prune(journal);
	if (past_base(journal) > limit * 3 / 4)
		harmed = fold(journal, sideband_id, limit / 2);
	journal->next_try = past_base(journal) + past_base(journal) / 3;
	charge(journal);
	return harmed;
}
