#include "backend/decode/pace.h"

/* A long wait for a timing packet, with this much less work done than before, means that the CPU slept. */
#define SLEEP_NS 100000
#define SLEEP_SLOWDOWN 64
#define DENSE_MOVES 256
#define SHORT_INTERVAL_MOVES 12

/* The moves after one tick, up to and including the next. */
struct interval {
	const struct move *tick;
	int64_t instructions;
	double ns_per_instruction, most_ns;
};

static double most_between(uint64_t from_ns, uint64_t to_ns)
{
	return (double)(int64_t)min_u64(to_ns - from_ns, INT64_MAX / 2);
}

static inline uint64_t share_of(const struct interval *interval, int64_t instructions)
{
	double elapsed = (double)instructions * interval->ns_per_instruction;

	return (uint64_t)(int64_t)(elapsed < interval->most_ns ? elapsed : interval->most_ns);
}

/*
 * Finds the interval's pace, and goes on to its end. Time in which no instruction ran is not shared out, since that
 * would stretch the short calls before a pause over all of it. It falls to the tick.
 */
static inline void measure(struct pace *pace, struct interval *interval)
{
	interval->most_ns = most_between(pace->tick_ns, interval->tick->time_ns);
	if (pace->tick_ns != NO_TIME && interval->tick->kind != MOVE_RESUME && interval->instructions) {
		double measured = interval->most_ns / (double)interval->instructions;

		if (interval->most_ns < SLEEP_NS || pace->ns_per_instruction <= 0 ||
		    measured < pace->ns_per_instruction * SLEEP_SLOWDOWN)
			pace->ns_per_instruction = measured;
	}
	interval->ns_per_instruction = pace->ns_per_instruction;
	pace->tick_ns = interval->tick->time_ns;
}

static void fill_interval(const struct interval *interval, uint64_t from_ns, struct move *moves, size_t count)
{
	int64_t instructions = 0;

	for (size_t i = 0; i < count; i++)
		moves[i].time_ns = from_ns + share_of(interval, instructions += moves[i].instructions);
}

/* Times the moves up to the first tick, and returns their number. */
static size_t share_one_interval(struct pace *pace, struct move *moves)
{
	struct interval interval = { moves, moves->instructions, 0, 0 };
	uint64_t from_ns = pace->tick_ns;

	while (interval.tick->time_ns <= from_ns)
		interval.instructions += (++interval.tick)->instructions;
	measure(pace, &interval);
	fill_interval(&interval, from_ns, moves, (size_t)(interval.tick - moves));
	return (size_t)(interval.tick - moves) + 1;
}

/* A tick, with the instructions up to it. */
struct mark {
	uint64_t time_ns;
	int64_t instructions;
};

static inline struct interval interval_after(const struct mark *mark)
{
	double most_ns = (double)(int64_t)(mark[1].time_ns - mark->time_ns);
	int64_t instructions = mark[1].instructions - mark->instructions;

	return (struct interval){ .ns_per_instruction = most_ns / (double)(instructions + !instructions),
				  .most_ns = most_ns };
}

/*
 * Times the moves up to the last tick that comes before any pause, and returns their number. The CPU must not have
 * slept among them. With CYC packets about every other move is a tick, which no CPU can predict. So the moves are
 * sorted into ticks and others without a branch.
 */
static size_t share_short_intervals(struct pace *pace, struct move *moves, size_t count)
{
	struct mark marks[DENSE_MOVES + 1], *mark = marks;
	struct other {
		struct move *move;
		const struct mark *after;
		int64_t instructions;
	} others[DENSE_MOVES], *last = others, *other = others;
	uint64_t before_ns = pace->tick_ns;
	int64_t instructions = 0;

	marks[0] = (struct mark){ before_ns, 0 };
	for (struct move *move = moves; move < moves + count && move->kind != MOVE_RESUME; move++) {
		size_t is_tick = move->time_ns > before_ns;

		instructions += move->instructions;
		before_ns = max_u64(before_ns, move->time_ns);
		*last = (struct other){ move, mark, instructions };
		mark[1] = (struct mark){ before_ns, instructions };
		mark += is_tick;
		last += 1 - is_tick;
	}
	for (; other < last && other->after < mark; other++) {
		const struct interval interval = interval_after(other->after);

		other->move->time_ns =
			other->after->time_ns + share_of(&interval, other->instructions - other->after->instructions);
	}
	count = (size_t)(mark - marks) + (size_t)(other - others);
	pace->tick_ns = mark->time_ns;
	while (mark > marks && mark->instructions == mark[-1].instructions)
		mark--;
	if (mark > marks)
		pace->ns_per_instruction = interval_after(mark - 1).ns_per_instruction;
	return count;
}

static bool has_short_intervals(const struct pace *pace, const struct move *moves, size_t count)
{
	return pace->tick_ns != NO_TIME && moves[min_u64(count, SHORT_INTERVAL_MOVES) - 1].time_ns > pace->tick_ns &&
	       moves[count - 1].time_ns - pace->tick_ns < SLEEP_NS;
}

size_t pace_count_timed(const struct pace *pace, const struct move *moves, size_t count)
{
	if (moves[count - 1].time_ns <= pace->tick_ns)
		return 0;
	while (count > 1 && moves[count - 2].time_ns == moves[count - 1].time_ns)
		count--;
	return count;
}

void pace_share(struct pace *pace, struct move *moves, size_t count)
{
	for (size_t done = 0; done < count && pace->tick_ns < moves[count - 1].time_ns;) {
		size_t some = min_u64(count - done, DENSE_MOVES);

		some = has_short_intervals(pace, moves + done, some) ? share_short_intervals(pace, moves + done, some)
								     : 0;
		done += some ?: share_one_interval(pace, moves + done);
	}
}

void pace_finish(struct pace *pace, struct move *moves, size_t count, uint64_t limit_ns)
{
	const struct interval interval = { .ns_per_instruction = pace->ns_per_instruction,
					   .most_ns = most_between(pace->tick_ns, max_u64(limit_ns, pace->tick_ns)) };

	fill_interval(&interval, pace->tick_ns, moves, count);
	if (count)
		pace->tick_ns = moves[count - 1].time_ns;
}
