/* The sharing out of time between timing packets. */
#include "tests/unit/unit.h"

#include "backend/decode/pace.h"

#define MOVES 20000
#define START_NS 1000000

/* The ticks come from nearly every move to one in thousands. */
static void make_moves(struct move *moves)
{
	uint64_t time_ns = START_NS, rarity = 1;

	for (size_t i = 0; i < MOVES; i++) {
		if (!random_below(rarity) || i == MOVES - 1) {
			time_ns += 1 + random_below(5000);
			rarity = random_below(100) ? 3 : 1000;
		}
		moves[i] = (struct move){ .time_ns = time_ns, .instructions = 1 + random_below(50), .kind = MOVE_CALL };
	}
}

static void assert_in_proportion(const struct move *given, const struct move *timed, size_t count, uint64_t from_ns)
{
	uint64_t all = 0, so_far = 0, to_ns = given[count - 1].time_ns;

	for (size_t i = 0; i < count; i++)
		all += given[i].instructions;
	for (size_t i = 0; i + 1 < count; i++) {
		uint64_t exact_ns = from_ns + (to_ns - from_ns) * (so_far += given[i].instructions) / all;

		cr_assert(exact_ns - timed[i].time_ns <= 1, "%" PRIu64 ", not %" PRIu64, timed[i].time_ns, exact_ns);
	}
	assert_hex(timed[count - 1].time_ns, to_ns);
}

UnitTest(pace, shares_time_by_instructions_however_the_moves_are_batched)
{
	static struct move given[MOVES], whole[MOVES], batched[MOVES];
	struct pace pace = { .tick_ns = START_NS };
	uint64_t from_ns = START_NS;

	make_moves(given);
	pace_share(&pace, memcpy(whole, given, sizeof(given)), MOVES);
	for (size_t first = 0, i = 0; i < MOVES; i++) {
		if (given[i].time_ns == from_ns)
			continue;
		assert_in_proportion(given + first, whole + first, i + 1 - first, from_ns);
		from_ns = given[i].time_ns;
		first = i + 1;
	}

	pace = (struct pace){ .tick_ns = START_NS };
	memcpy(batched, given, sizeof(given));
	for (size_t done = 0, end = 0; end < MOVES;) {
		size_t timed;

		end = min_u64(end + 1 + random_below(300), MOVES);
		timed = pace_count_timed(&pace, batched + done, end - done);
		if (timed)
			pace_share(&pace, batched + done, timed);
		done += timed;
	}
	for (size_t i = 0; i < MOVES; i++)
		assert_hex(batched[i].time_ns, whole[i].time_ns);
}

/* Short intervals are timed in bulk, and must come out as they do one by one. */
UnitTest(pace, times_pauses_and_idle_moves_alike_in_bulk)
{
	static struct move bulk[MOVES], single[MOVES];
	struct pace pace = { .tick_ns = START_NS };
	uint64_t time_ns = START_NS;

	for (size_t i = 0; i < MOVES; i++) {
		time_ns += random_below(2) && i < MOVES - 1 ? 0 : random_below(1000) ? 1 + random_below(100) : NS_PER_S;
		bulk[i] = single[i] = (struct move){ .time_ns = time_ns,
						     .instructions = random_below(4) ? random_below(50) : 0,
						     .kind = random_below(50) ? MOVE_CALL : MOVE_RESUME };
	}
	pace_share(&(struct pace){ .tick_ns = START_NS }, bulk, MOVES);
	for (size_t first = 0, i = 0; i < MOVES; i++) {
		if (single[i].time_ns == pace.tick_ns)
			continue;
		pace_share(&pace, single + first, i + 1 - first);
		first = i + 1;
	}
	for (size_t i = 0; i < MOVES; i++)
		assert_hex(bulk[i].time_ns, single[i].time_ns);
}

UnitTest(pace, does_not_stretch_calls_over_a_sleep)
{
	struct move moves[] = { { .time_ns = 1100, .instructions = 100 },
				{ .time_ns = 1100, .instructions = 10 },
				{ .time_ns = NS_PER_S, .instructions = 10 } };

	pace_share(&(struct pace){ .tick_ns = 1000 }, moves, COUNT_OF(moves));
	assert_hex(moves[1].time_ns, 1110);
	assert_hex(moves[2].time_ns, NS_PER_S);
}
