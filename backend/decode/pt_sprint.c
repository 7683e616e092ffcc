/*
 * The tuned decoder's inner loop, where nearly all of a trace becomes moves. It follows legs (pt_legs.h) through
 * packets that have been read ahead (pt_ahead.h). At anything else it stops, and pt_fast_blocks.c takes that one step.
 *
 * No CPU can predict whether a leg ends with a call, a return or neither, and a wrong guess costs more than a leg. So
 * each leg does the work of all three, and masks choose what counts.
 */
#include "backend/decode/pt_fast_state.h"

#ifdef WITH_LIBIPT

#define CACHE_LINE_BYTES ((size_t)64)

/* Copies of the decoder's state that the compiler can keep in registers. */
struct sprint {
	struct pt_fast *fast;
	uint64_t *words;
	size_t station;
	struct return_slot *top; /* the first free one, whose origin is the station's */
	size_t position;         /* how many bits have been taken */
	uint32_t instructions;
	const struct tip *tip;
	struct move *out;
};

/* A signpost is one word, so the way can be added to the index. That saves the inner loop an instruction. */
ALWAYS_INLINE struct signpost *signpost(const struct sprint *s)
{
	return station_at(s->words, s->station + s->fast->ahead.ways[s->position])->posts;
}

ALWAYS_INLINE uint64_t address_of(const struct sprint *s)
{
	return s->top->origin + station_at(s->words, s->station)->offset;
}

/* Writes the move to the station that has been reached, and keeps it if `moves` is 1. */
ALWAYS_INLINE void arrive(struct sprint *s, const struct leg *leg, uint64_t address, size_t moves)
{
	const struct pt_ahead *ahead = &s->fast->ahead;
	const struct station *station = station_at(s->words, s->station);

	s->instructions += leg->instructions;
	s->out->callee = station->callee;
	s->out->address = address;
	s->out->instructions = s->instructions;
	s->out->time_ns = ahead->times_ns[ahead->ticks[s->position]];
	s->out->kind = leg->kind;
	s->out->enters = station->enters;
	s->out += moves;
	s->instructions &= (uint32_t)moves - 1;
}

/* Takes a leg that leads out of the mapping, or may. */
ALWAYS_INLINE void leap(struct sprint *s, const struct leg *leg, uint64_t ip, uint32_t station)
{
	s->top->station = leg->back;
	s->top += leg->depth;
	s->top->origin = ip - station_at(s->words, station)->offset;
	s->station = station;
}

/* Whether a TIP may be that of an indirect branch which comes before some of the bits that were sent before it. */
static __attribute__((noinline)) bool accept_late_tip(struct pt_ahead *ahead, const struct tip *tip, size_t position)
{
	if (position > tip->position || position < tip->earliest)
		return false;
	memset(&ahead->ticks[position], tip->tick, tip->position - position + 1);
	return true;
}

/* Whether the leg's jump by the next TIP may lead to a cold part with no name. */
ALWAYS_INLINE bool goes_cold(const struct sprint *s, const struct leg *leg)
{
	return leg->may_go_cold & station_at(s->words, s->tip->station)->may_be_cold;
}

/* Takes the leg's indirect branch or return by the next TIP, if that stands where the branch does. */
ALWAYS_INLINE bool take_tip(struct sprint *s, const struct leg *leg)
{
	struct pt_fast *fast = s->fast;
	const struct tip *tip = s->tip;
	size_t returns = leg->depth < 0, position = s->position + signpost(s)->bits - returns;
	uint64_t from = address_of(s) + (uint64_t)leg->distance;

	if (!leg->accepts_tip || goes_cold(s, leg))
		return false;
	if (__builtin_expect(position != tip->position, 0) &&
	    (returns || !accept_late_tip(&fast->ahead, tip, position)))
		return false;
	fast->ahead.ticks[position] = tip->tick;
	s->position = position;
	s->top += returns & (s->top == pt_returns_bottom(&fast->returns));
	s->tip++;
	leap(s, leg, tip->ip, tip->station);
	arrive(s, leg, tip->ip ^ ((tip->ip ^ from) & -(uint64_t)(leg->depth > 0)),
	       station_at(s->words, s->station)->function != leg->function);
	return true;
}

/* Takes legs that end where the signposts say, up to a position. Returns what is left of `most`, which is above 0. */
ALWAYS_INLINE size_t take_legs(struct sprint *s, size_t limit, size_t most)
{
	do {
		const struct signpost *post = signpost(s);
		const struct leg *leg = leg_at(s->words, post->leg);
		uint32_t back = s->top[-1].station, next = (int32_t)post->next < 0 ? back : post->next;
		unsigned count = post->bits;

		if (s->position + count > limit || !next)
			break;
		s->position += count;
		s->station = next;
		/* What was met next the first time is mostly needed next again, and lies right behind. */
		__builtin_prefetch((const char *)station_at(s->words, next) + 2 * CACHE_LINE_BYTES);
		__builtin_prefetch((const char *)station_at(s->words, next) + 3 * CACHE_LINE_BYTES);
		s->top[0].station = leg->back;
		s->top[1].origin = s->top[0].origin;
		s->top += leg->depth;
		arrive(s, leg, address_of(s) + (uint64_t)leg->site, leg->moves);
	} while (--most);
	return most;
}

/* Takes at most so many legs, of those that need nothing looked up. Returns how many fewer it took. */
static __attribute__((noinline)) size_t run(struct sprint *state, size_t most)
{
	struct sprint s = *state;

	for (; most && s.position < s.tip->limit; most--) {
		most = take_legs(&s, s.tip->limit - 1, most);
		if (!most || !s.tip->station || !take_tip(&s, leg_at(s.words, signpost(&s)->leg)))
			break;
	}
	*state = s;
	return most;
}

/* Plans the next leg, or takes one whose end has to be looked up. */
static bool prepare(struct sprint *s)
{
	struct pt_fast *fast = s->fast;
	const struct signpost post = *signpost(s);
	struct leg leg = *leg_at(s->words, post.leg);
	uint64_t ip = leg.depth < 0 ? s->top[-1].origin : address_of(s) + (uint64_t)leg.distance;
	uint32_t next;

	if (s->position < s->tip->limit && goes_cold(s, &leg)) {
		leg.kind = pt_legs_jump_kind(fast->legs, (uint32_t)s->station, s->tip->station, s->tip->ip);
		leg.may_go_cold = false;
		return take_tip(s, &leg);
	}
	if (s->position + post.bits >= s->tip->limit || (leg.accepts_tip && post.next != STATION_OF_CALLER))
		return false;
	if (!post.leg)
		return pt_legs_plan(fast->legs, fast->batch, (uint32_t)s->station, address_of(s),
				    fast->ahead.ways[s->position]);
	next = ip ? pt_legs_station(fast->legs, fast->batch, ip, fast->mode) : 0;
	if (!next)
		return false;
	s->words = fast->legs->words.items;
	s->position += post.bits;
	leap(s, &leg, ip, next);
	arrive(s, &leg, ip + (uint64_t)leg.site, leg.moves);
	return true;
}

/* Returns how many legs it took. A loop of direct jumps takes no bits, so there is a limit. */
static size_t follow(struct sprint *s)
{
	struct pt_fast *fast = s->fast;
	struct pt_returns *returns = &fast->returns;
	size_t legs = 0;

	for (bool goes_on = true; goes_on && legs < MAX_BLOCKS_PER_PACKET / 4;) {
		size_t room = min_u64(pt_returns_make_room(returns), fast->batch->capacity - fast->batch->count), left;

		s->words = fast->legs->words.items;
		s->top = pt_returns_bottom(returns) + returns->count;
		left = run(s, room);
		goes_on = room && (!left || prepare(s));
		returns->count = (size_t)(s->top - pt_returns_bottom(returns));
		fast->batch->count = (size_t)(s->out - fast->batch->moves);
		legs += room - left + 1;
	}
	s->words = fast->legs->words.items;
	return legs;
}

bool pt_sprint(struct pt_fast *fast)
{
	const struct pt_ahead *ahead = &fast->ahead;
	const struct packet_state packets = fast->packets;
	const struct graph_block block = fast->graph->blocks.items[fast->block];
	size_t used = fast->input->used, legs;
	struct sprint s = { .fast = fast,
			    .station = pt_legs_station_of(fast->legs, fast->batch, fast->block, fast->ip),
			    .instructions = (uint32_t)fast->instructions,
			    .tip = ahead->tips,
			    .out = fast->batch->moves + fast->batch->count };

	if (!s.station || !batch_start_at(fast->batch, fast->ip, block.function))
		return false;
	if (fast->returns.salt != pt_graph_salt(fast->space_key, fast->mode))
		pt_returns_forget_stations(&fast->returns, fast->legs);
	fast->returns.salt = pt_graph_salt(fast->space_key, fast->mode);
	pt_returns_bottom(&fast->returns)[fast->returns.count].origin = fast->ip - block.offset;
	pt_read_ahead(fast);
	legs = follow(&s);
	fast->blocks_run = s.position || s.tip > ahead->tips ? 0 : fast->blocks_run + (unsigned)legs;

	uint64_t time_ns = ahead->times_ns[ahead->ticks[s.position]];

	/* The careful steps can take over the rest of one TNT. Any packets after that have to be read again. */
	if (s.tip->station || s.position < ahead->last_tnt) {
		fast->packets = packets;
		fast->input->used = used;
		pt_read_ahead_to(fast, s.position, s.tip);
	}
	fast->bits = NO_BITS;
	for (size_t i = ahead->bit_count; i-- > s.position;)
		fast->bits = fast->bits >> 1 | (uint64_t)ahead->bits[i] << 63;
	fast->time_ns = time_ns;
	fast->ip = fast->last_ran = address_of(&s);
	fast->block = station_at(s.words, s.station)->block;
	fast->instructions = s.instructions;
	return fast->input->used - used >= AHEAD_BYTES;
}

#endif
