#include "backend/decode/pt_fast_state.h"

#ifdef WITH_LIBIPT

#include "backend/decode/pt_sideband.h"

/* Packets are read a word at a time, so the last few bytes are left to the careful reader. */
#define MARGIN_BYTES 16
#define EACH_BYTE 0x0101010101010101

/* By a short TNT's one byte: its bits, one in each byte, and how many there are. */
static uint8_t tnt_bits[256][8];
static uint8_t tnt_counts[256];

/*
 * Between two MTCs, a CYC only adds to the TSC, and the TSC only adds to the time. This has the factors for both, so
 * that each CYC takes two multiplications.
 */
struct steady_clock {
	uint64_t ticks_per_cycle, edge;
	uint64_t start_ns, start_scaled, mult, shift;
};

/* What changes with each packet, where the compiler can keep it in registers. */
struct reader {
	struct pt_fast *fast;
	const uint8_t *at;
	size_t bit_count, last_tnt;
	uint64_t ticks; /* the present one, in each byte */
	struct tip *tip;
	uint64_t tsc, cycles; /* in place of the clock's `tsc` and `measured_cycles` */
	uint64_t tick_tsc, tick_ns;
	uint64_t due_ns; /* in the kernel, the running thread may change after this time */
	struct steady_clock steady;
};

static __attribute__((constructor)) void fill_tables(void)
{
	for (unsigned header = 4; header < 256; header += 2) {
		unsigned count = tnt_counts[header] = (uint8_t)(30 - __builtin_clz(header));

		for (unsigned i = 0; i < count; i++)
			tnt_bits[header][i] = header >> (count - i) & 1;
	}
}

ALWAYS_INLINE void take_clock(struct reader *reader)
{
	const struct pt_clock *clock = &reader->fast->packets.clock;
	const struct time_conv *conv = &reader->fast->input->info.conv;
	uint64_t start_ns = pt_time_of(reader->fast->input, clock->tsc), mult = start_ns == NO_TIME ? 0 : conv->mult;
	unsigned shift = conv->shift & 63;

	reader->tsc = clock->tsc;
	reader->cycles = clock->measured_cycles;
	reader->steady = (struct steady_clock){ .ticks_per_cycle = clock->tsc ? clock->ticks_per_cycle : 0,
						.edge = clock->edge,
						.start_ns = start_ns,
						.start_scaled = clock->tsc * mult >> shift << shift,
						.mult = mult,
						.shift = shift };
}

ALWAYS_INLINE struct pt_clock *give_clock_back(const struct reader *reader)
{
	struct pt_clock *clock = &reader->fast->packets.clock;

	clock->beyond += reader->tsc - clock->tsc;
	clock->tsc = reader->tsc;
	clock->measured_cycles = reader->cycles;
	return clock;
}

/* Begins a tick at the clock's time, unless the code may not be followed that far. */
ALWAYS_INLINE bool add_tick(struct reader *reader)
{
	const struct steady_clock *steady = &reader->steady;
	uint64_t time_ns = steady->start_ns + ((reader->tsc * steady->mult - steady->start_scaled) >> steady->shift);

	if (time_ns > reader->due_ns)
		return false;
	reader->tick_tsc = reader->tsc;
	reader->tick_ns = max_u64(reader->tick_ns, time_ns);
	reader->ticks += EACH_BYTE;
	reader->fast->ahead.times_ns[(uint8_t)reader->ticks] = reader->tick_ns;
	return true;
}

ALWAYS_INLINE bool keep_time(struct reader *reader, bool after_cyc)
{
	return (!after_cyc && reader->tsc == reader->tick_tsc) || add_tick(reader);
}

ALWAYS_INLINE void read_tnt(struct reader *reader, size_t header)
{
	struct pt_ahead *ahead = &reader->fast->ahead;

	memcpy(ahead->bits + reader->bit_count, tnt_bits[header], sizeof(*tnt_bits));
	store_u64(ahead->ticks + reader->bit_count + 1, reader->ticks);
	reader->last_tnt = reader->bit_count;
	reader->bit_count += tnt_counts[header];
	reader->at++;
}

/* Going into or out of the kernel, and missing code, are for the careful steps. */
ALWAYS_INLINE bool read_tip(struct reader *reader, bool after_cyc, uint64_t salt)
{
	struct pt_fast *fast = reader->fast;
	int size = pt_ip_bytes(*reader->at);
	uint64_t ip = pt_expand_ip(*reader->at, load_u64(reader->at + 1), fast->packets.last_ip);
	const struct recent_station *recent = pt_legs_recent(fast->legs, ip ^ salt);
	uint32_t station = recent->station;

	if (size <= 0 || (int64_t)(ip ^ fast->ip) < 0 || fast->tip_may_precede_abort)
		return false;
	if (__builtin_expect(recent->tag != (ip ^ salt) || !station, 0))
		station = pt_legs_station(fast->legs, fast->batch, ip, fast->mode);
	if (!station || !keep_time(reader, after_cyc))
		return false;
	*reader->tip++ = (struct tip){ .ip = ip,
				       .station = station,
				       .position = (uint16_t)reader->bit_count,
				       .earliest = (uint16_t)reader->last_tnt,
				       .limit = (uint16_t)(reader->bit_count + 1),
				       .tick = (uint8_t)reader->ticks };
	fast->packets.last_ip = ip;
	reader->at += 1 + size;
	return true;
}

ALWAYS_INLINE bool read_cyc(struct reader *reader)
{
	const uint8_t *at = reader->at;
	uint64_t more = at[0] >> 2 & 1, second = at[1] & -more, cycles = at[0] >> 3 | second << 4;

	/* Longer ones are rare, and what looks like a second byte may be the start of an OVF. */
	if (second & 1 || load_u16(at + 1) == 0xf302)
		return false;
	reader->cycles += cycles;
	if (__builtin_expect(reader->tsc == reader->steady.edge && reader->steady.ticks_per_cycle, 0))
		cycles = pt_clock_cycles_since_mtc(&reader->fast->packets.clock, cycles);
	reader->tsc += cycles * reader->steady.ticks_per_cycle >> CYCLE_RATE_BITS;
	reader->at += 1 + more;
	return true;
}

static inline bool is_cyc(uint8_t header)
{
	return (header & 3) == 3;
}

/* Reads a packet, unless it is a CYC. */
ALWAYS_INLINE bool read_packet(struct reader *reader, bool after_cyc, uint64_t salt)
{
	size_t header = *reader->at;

	if (__builtin_expect(!(header & 1) && header > 2, 1)) {
		if (!keep_time(reader, after_cyc))
			return false;
		read_tnt(reader, header);
	} else if ((header & 0x1f) == 0x0d) {
		return read_tip(reader, after_cyc, salt);
	} else if (header == 0x59) {
		pt_clock_mtc(give_clock_back(reader), reader->at[1]);
		take_clock(reader);
		reader->at += 2;
	} else {
		reader->at += !header;
		return !header || is_cyc(*reader->at);
	}
	return true;
}

/* The rest of a TNT that the careful reader has begun. */
static size_t take_bits(struct pt_ahead *ahead, uint64_t bits)
{
	size_t count = 0;

	ahead->ticks[0] = 0;
	for (; bits != NO_BITS; bits <<= 1) {
		ahead->bits[count++] = bits >> 63;
		ahead->ticks[count] = 1;
	}
	return count;
}

/* The last few ways hold stale bits, which no leg is allowed to take. */
static void find_ways(struct pt_ahead *ahead)
{
	typedef uint8_t sixteen __attribute__((vector_size(16), aligned(1), may_alias));

	for (size_t i = 0, count = ahead->bit_count; i <= count; i += sizeof(sixteen)) {
		sixteen ways = { 0 };

#pragma GCC unroll 8
		for (size_t bit = 0; bit < LEG_BITS; bit++)
			ways += ways + *(sixteen *)(ahead->bits + i + bit);
		*(sixteen *)(ahead->ways + i) = ways;
	}
}

ALWAYS_INLINE void read_packets(struct pt_fast *fast, bool to_end, size_t bits, const struct tip *tip)
{
	struct input *input = fast->input;
	struct pt_ahead *ahead = &fast->ahead;
	size_t left = input_left(input);
	const uint8_t *end = input_bytes(input) + min_u64(left - min_u64(left, MARGIN_BYTES), AHEAD_BYTES);
	uint64_t salt = pt_graph_salt(fast->space_key, fast->mode);
	struct reader reader = { .fast = fast,
				 .at = input_bytes(input),
				 .bit_count = take_bits(ahead, fast->bits),
				 .ticks = EACH_BYTE,
				 .tip = ahead->tips,
				 .tick_tsc = fast->packets.tsc,
				 .tick_ns = fast->packets.time_ns,
				 .due_ns = (int64_t)fast->ip < 0 ? input->next_record_ns - 1 : UINT64_MAX };

	take_clock(&reader);
	ahead->times_ns[0] = fast->time_ns;
	ahead->times_ns[1] = fast->packets.time_ns;
	while (reader.at < end && (to_end || reader.bit_count < bits || reader.tip < tip) &&
	       (is_cyc(*reader.at) ? read_cyc(&reader) && read_packet(&reader, true, salt)
				   : read_packet(&reader, false, salt)))
		continue;
	/* An interrupt may come at any instruction after the last bit, so that bit is left to the careful steps. */
	*reader.tip = (struct tip){ .limit = (uint16_t)reader.bit_count };
	ahead->bit_count = reader.bit_count;
	ahead->last_tnt = reader.last_tnt;
	find_ways(ahead);
	give_clock_back(&reader);
	fast->packets.tsc = reader.tick_tsc;
	fast->packets.time_ns = reader.tick_ns;
	input->used += (size_t)(reader.at - input_bytes(input));
}

void pt_read_ahead(struct pt_fast *fast)
{
	read_packets(fast, true, 0, NULL);
}

void pt_read_ahead_to(struct pt_fast *fast, size_t bits, const struct tip *tip)
{
	read_packets(fast, false, bits, tip);
}

#endif
