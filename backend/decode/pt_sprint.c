/*
 * The tuned decoder's inner loop, where nearly all of a trace is decoded. It knows short TNTs, TIPs, MTCs and CYCs, and
 * near branches between blocks that are already in the graph. At anything else it stops before changing any state, and
 * pt_fast.c takes that one step.
 */
#include "backend/decode/pt_fast_state.h"

#ifdef WITH_LIBIPT

#define INLINE static inline __attribute__((always_inline))
/* Packets are read a word at a time, so the last few bytes are left to the careful reader. */
#define MARGIN_BYTES 16
/* With the limit on direct jumps, this keeps one sprint short and its count of instructions within 32 bits. */
#define MAX_SPRINT_BYTES (64 * KIB)

/* Copies of the decoder's state that the compiler can keep in registers. */
struct sprint {
	struct pt_fast *fast;
	const uint8_t *at, *end;
	const struct graph_block *blocks;
	const struct block_links *links;
	uint32_t link, last; /* to the block that runs next, and to the last that ended with no transfer */
	uint64_t origin;     /* of the block's mapping */
	uint64_t bits, instructions, time_ns, salt;
	struct transfer *out, *out_end;
	unsigned jumps_left;
	bool has_tip;
};

/* Whether the decoder may act on a packet at the clock's time. In the kernel, the running thread may change first. */
INLINE bool keep_time(struct sprint *s)
{
	struct pt_fast *fast = s->fast;

	pt_fast_read_clock(fast);
	return (int64_t)s->origin >= 0 || !pt_records_due(fast, fast->packet_ns);
}

/*
 * Takes a short TNT, or a row of full ones with the TNT after them. The longer the run of bits, the less often the CPU
 * mispredicts its end.
 */
INLINE void read_tnts(struct sprint *s)
{
	const uint64_t ones = 0x0101010101010101;
	uint64_t word = __builtin_bswap64(load_u64(s->at)), bits = word >> 1 & 0x3f * ones;
	unsigned full = (unsigned)__builtin_clzll((~word & 0x80 * ones) | (word & ones) << 7 | 0x80) / 8;
	uint8_t last = s->at[full];
	bool is_tnt = !(last & 1) & (last > 2);

	/* Close the gaps between the bytes' six bits. */
	bits = (bits & 0x003f003f003f003f) | (bits >> 2 & 0x0fc00fc00fc00fc0);
	bits = (bits & 0x00000fff00000fff) | (bits >> 4 & 0x00fff00000fff000);
	bits = (bits & 0xffffff) << 16 | bits >> 32 << 40;
	s->bits = (bits & ~(UINT64_MAX >> 6 * full)) | pt_tnt_bits(is_tnt ? last >> 1 : 1) >> 6 * full;
	s->at += full + is_tnt;
}

/* Reads up to a TNT or a TIP. */
INLINE bool read_packets(struct sprint *s)
{
	struct pt_fast *fast = s->fast;

	while (s->at < s->end) {
		uint8_t header = *s->at;

		if (!(header & 1) && header > 2) {
			if (fast->packet_tsc != fast->clock.tsc && !keep_time(s))
				return false;
			read_tnts(s);
			return true;
		}
		if ((header & 0x1f) == 0x0d) {
			int size = pt_ip_bytes(header);

			if (size <= 0 || (fast->packet_tsc != fast->clock.tsc && !keep_time(s)))
				return false;
			fast->goal_ip = fast->last_ip = pt_expand_ip(header, load_u64(s->at + 1), fast->last_ip);
			s->at += 1 + size;
			s->has_tip = true;
			return true;
		}
		if ((header & 3) == 3) {
			unsigned more = header >> 2 & 1, second = s->at[1] & -more;

			/* Longer ones are rare, and a second byte of 2 may be the start of an OVF. */
			if (second & 1 || (second == 2 && s->at[2] == 0xf3))
				return false;
			pt_clock_cyc(&fast->clock, header >> 3 | second << 4);
			s->at += 1 + more;
		} else if (header == 0x59) {
			pt_clock_mtc(&fast->clock, s->at[1]);
			s->at += 2;
		} else if (!header) {
			s->at++;
		} else {
			break;
		}
	}
	return false;
}

INLINE const struct graph_block *block_at(const struct sprint *s, uint32_t link)
{
	return &s->blocks[link_number(link)];
}

INLINE uint32_t successor(const struct sprint *s, bool taken)
{
	return s->links[link_number(s->link)].to[taken];
}

INLINE uint64_t end_of(const struct sprint *s)
{
	return s->origin + block_at(s, s->link)->offset + block_at(s, s->link)->bytes;
}

INLINE void pass(struct sprint *s, uint32_t next)
{
	s->instructions += link_instructions(s->link);
	s->last = s->link;
	s->link = next;
}

/* Reports the block's branch, and follows the link `next`, which leads to `to`. */
INLINE void transfer(struct sprint *s, uint32_t next, uint64_t to)
{
	const struct graph_block *block = block_at(s, s->link), *target = block_at(s, next);

	*s->out++ = (struct transfer){ end_of(s) - block->last_bytes,
				       to,
				       s->time_ns,
				       (uint32_t)(s->instructions + link_instructions(s->link)),
				       block->last_function,
				       target->function,
				       block->kind,
				       target->is_entry };
	s->instructions = 0;
	s->link = next;
	s->origin = to - target->offset;
}

INLINE uint32_t recent_link(const struct sprint *s, uint64_t ip)
{
	const struct recent_block *recent = pt_graph_recent(&s->fast->graph, ip ^ s->salt);

	return recent->tag == (ip ^ s->salt) ? recent->link : 0;
}

INLINE bool take_tip(struct sprint *s, unsigned path)
{
	struct pt_fast *fast = s->fast;
	const struct return_slot *slot = &fast->returns[fast->return_top % RETURN_SLOTS];
	uint64_t to = fast->goal_ip;
	uint32_t next = 0;

	if (!s->has_tip || fast->tip_may_precede_abort || (int64_t)(to ^ s->origin) < 0)
		return false;
	if (path == END_RETURN && slot->ip == to && s->blocks[slot->caller].mode == block_at(s, s->link)->mode)
		next = s->links[slot->caller].to[0];
	next = next ?: recent_link(s, to);
	if (!next)
		return false;
	if (path == END_RETURN)
		pt_pop_return(fast);
	else if (path == END_INDIRECT_CALL)
		pt_push_return(fast, end_of(s), link_number(s->link));
	s->has_tip = false;
	s->time_ns = fast->packet_ns;
	transfer(s, next, to);
	return true;
}

INLINE bool take_return(struct sprint *s)
{
	struct pt_fast *fast = s->fast;
	const struct return_slot *slot = &fast->returns[fast->return_top % RETURN_SLOTS];
	uint32_t next = s->links[slot->caller].to[0];

	if (s->bits == NO_BITS)
		return take_tip(s, END_RETURN);
	if (!next || !(s->bits >> 63) || !fast->return_count)
		return false;
	pt_pop_return(fast);
	s->bits <<= 1;
	s->time_ns = fast->packet_ns;
	transfer(s, next, slot->ip);
	return true;
}

/* A direct or conditional jump that may leave its function. */
INLINE void jump(struct sprint *s, uint32_t next)
{
	const struct graph_block *block = block_at(s, s->link), *target = block_at(s, next);

	if (target->function == block->last_function || !block->displacement)
		pass(s, next);
	else
		transfer(s, next, s->origin + target->offset);
}

INLINE bool take_conditional(struct sprint *s)
{
	bool taken = s->bits >> 63;
	uint32_t next = successor(s, taken);

	if (s->bits == NO_BITS || !next)
		return false;
	s->bits <<= 1;
	s->time_ns = s->fast->packet_ns;
	if (taken)
		jump(s, next);
	else
		pass(s, next);
	return true;
}

/* A branch that needs no packet. */
INLINE bool take_direct(struct sprint *s, unsigned path)
{
	uint32_t next = successor(s, path != END_NONE);

	if (!next || !s->jumps_left || ((path == END_CALL || path == END_JUMP) && !block_at(s, s->link)->displacement))
		return false;
	s->jumps_left--;
	if (path == END_CALL) {
		pt_push_return(s->fast, end_of(s), link_number(s->link));
		transfer(s, next, s->origin + block_at(s, next)->offset);
	} else if (path == END_JUMP) {
		jump(s, next);
	} else {
		pass(s, next);
	}
	return true;
}

/* The commonest kinds come first. */
INLINE bool take_other_branch(struct sprint *s)
{
	unsigned path = link_path(s->link);

	if (s->out >= s->out_end)
		return false;
	if (__builtin_expect(path == END_RETURN, 1))
		return take_return(s);
	if (__builtin_expect(path == END_CALL, 1))
		return take_direct(s, END_CALL);
	if (path == END_LOCAL_JUMP || path == END_NONE || path == END_JUMP)
		return take_direct(s, path);
	if (path == END_INDIRECT_CALL || path == END_INDIRECT_JUMP)
		return take_tip(s, path);
	return path == END_CONDITIONAL && take_conditional(s);
}

/* As many conditional branches inside one function as there are in a row, and bits for. */
INLINE bool take_local_conditionals(struct sprint *s)
{
	uint64_t bits = s->bits;

	do {
		uint32_t next = successor(s, s->bits >> 63);

		if (!next || s->bits == NO_BITS)
			break;
		s->bits <<= 1;
		pass(s, next);
	} while (link_path(s->link) == END_LOCAL_CONDITIONAL);
	if (s->bits == bits)
		return false;
	s->time_ns = s->fast->packet_ns;
	return true;
}

INLINE void run(struct sprint *s)
{
	do {
		if (s->bits == NO_BITS && !s->has_tip) {
			if (!read_packets(s))
				return;
			s->fast->blocks_run = 0;
		}
	} while (link_path(s->link) == END_LOCAL_CONDITIONAL ? take_local_conditionals(s) : take_other_branch(s));
}

void pt_sprint(struct pt_fast *fast)
{
	struct input *input = fast->input;
	const struct graph_block *blocks = fast->graph.blocks.items, *last;
	size_t left = min_u64(input_left(input), MAX_SPRINT_BYTES);
	struct sprint s = { .fast = fast,
			    .at = input_bytes(input),
			    .end = input_bytes(input) + left - min_u64(left, MARGIN_BYTES),
			    .blocks = blocks,
			    .links = fast->graph.links.items,
			    .link = link_to(blocks, fast->block),
			    .origin = fast->ip - blocks[fast->block].offset,
			    .bits = fast->bits,
			    .instructions = fast->instructions,
			    .time_ns = fast->time_ns,
			    .salt = pt_graph_salt(fast->space_key, fast->mode),
			    .out = fast->batch->items + fast->batch->count,
			    .out_end = fast->batch->items + fast->batch->capacity,
			    .jumps_left = MAX_BLOCKS_PER_PACKET / 16,
			    .has_tip = fast->goal == GOAL_TIP };

	/* After a packet that makes records due, the careful steps stop in time for them. */
	if ((int64_t)fast->ip < 0 && pt_records_due(fast, fast->packet_ns))
		return;
	run(&s);
	if (s.at == input_bytes(input))
		fast->blocks_run += MAX_BLOCKS_PER_PACKET / 16 - s.jumps_left;
	input->used += (size_t)(s.at - input_bytes(input));
	fast->batch->count = (size_t)(s.out - fast->batch->items);
	fast->block = link_number(s.link);
	fast->ip = s.origin + blocks[fast->block].offset;
	fast->bits = s.bits;
	fast->goal = s.has_tip ? GOAL_TIP : GOAL_NONE;
	fast->instructions = s.instructions;
	fast->time_ns = s.time_ns;
	last = block_at(&s, s.last);
	if (s.last)
		fast->last_ran = s.origin + last->offset + last->bytes - last->last_bytes;
}

#endif
