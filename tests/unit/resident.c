/* The measured half of memory=, against a made-up measurement. */
#include "tests/unit/unit.h"

#include "backend/base/map.h"
#include "credentials.h"
#include "resident.h"

static uint64_t held, cached;

static uint64_t measure(void)
{
	return held + cached;
}

static uint64_t shrink(struct resident_cache *cache, uint64_t wanted)
{
	uint64_t freed = min_u64(wanted, cached);

	(void)cache;
	cached -= freed;
	return freed;
}

static void watch(void)
{
	budget_init(64 * MIB);
	resident_watch(measure);
}

static int admit_at(enum resident_rank rank, uint64_t bytes)
{
	RANKED(rank);
	return resident_admit(bytes);
}

UnitTest(resident, each_rank_is_refused_before_the_next)
{
	watch();
	for (enum resident_rank rank = RANK_KEPT; rank < RANK_DAEMON; rank++) {
		held = resident_ceiling(rank) - MIB;
		assert_number(admit_at(rank, MIB), ==, 0);
		assert_number(admit_at(rank, MIB + 1), ==, -ENOMEM);
		assert_number(admit_at(rank + 1, MIB + 1), ==, 0);
	}
	held = resident_ceiling(RANK_GUEST) + 1;
	ACTING_FOR(&(const struct credentials){ .restricted = true });
	assert_number(admit_at(RANK_STATE, 0), ==, -ENOMEM);
}

UnitTest(resident, a_cache_gives_back_what_is_needed_and_no_more)
{
	static struct resident_cache cache = { .shrink = shrink };

	watch();
	cached = 20 * MIB;
	held = resident_ceiling(RANK_CAPTURE) - cached;
	resident_add_cache(&cache);
	assert_number(budget_take(5 * MIB), ==, 0);
	budget_give(5 * MIB);
	assert_number(cached, ==, 15 * MIB);
	assert_number(budget_take(21 * MIB), ==, -ENOMEM);
	assert_number(cached, ==, 0);
}

UnitTest(resident, containers_stop_growing_but_the_daemon_keeps_its_small_needs)
{
	struct map map = { 0 };
	SCOPED_BUF(small);
	SCOPED_BUF(large);

	watch();
	held = GIB;
	buf_str(&small, "stop");
	buf_fill(&large, 'x', MIB);
	check(!small.failed && large.failed, "only the large buffer should fail");
	RANKED(RANK_READER);
	check(!map_insert(&map, 1), "a reader's map grew");
}
