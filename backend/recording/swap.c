/* Putting the records of a machine with the other byte order into ours. */
#include "backend/recording/internal.h"

/* Each digit is a field of that many bytes. Gives the bytes that they cover. */
static size_t swap_fields(uint8_t *bytes, size_t size, const char *fields)
{
	size_t at = 0;

	for (; *fields && (size_t)(*fields - '0') <= size - at; at += (size_t)(*fields++ - '0')) {
		for (size_t low = at, high = at + (size_t)(*fields - '1'); low < high; low++, high--) {
			uint8_t byte = bytes[low];

			bytes[low] = bytes[high];
			bytes[high] = byte;
		}
	}
	return at;
}

static void swap_words(const uint8_t *bytes, size_t size)
{
	for (size_t at = 0; at + 8 <= size; at += 8)
		store_u64((uint8_t *)bytes + at, __builtin_bswap64(load_u64(bytes + at)));
}

/* The other kind of compiler also lays bit fields out from the other end. A width of 0, or none, is 1. */
static uint64_t mirror_fields(uint64_t word, const uint8_t *widths, size_t count)
{
	uint64_t mirrored = 0;
	unsigned at = 0;

	for (size_t i = 0; at < 64; i++) {
		unsigned width = i < count && widths[i] ? widths[i] : 1;
		uint64_t mask = ((uint64_t)1 << width) - 1;

		if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
			mirrored |= (word >> (64 - at - width) & mask) << at;
		else
			mirrored |= (word >> at & mask) << (64 - at - width);
		at += width;
	}
	return mirrored;
}

void attr_swap(union attr *attr)
{
	static const uint8_t flags[] = { [15] = 2 }; /* precise_ip */

	swap_fields((uint8_t *)attr, sizeof(*attr), "448888844888844842244888");
	attr->words[5] = mirror_fields(attr->words[5], flags, COUNT_OF(flags));
}

/* After swap_words, puts right the words that are two 32-bit fields. */
static void fix_pairs(uint8_t *at, const uint8_t *end, uint64_t type)
{
	static const uint64_t order[] = { PERF_SAMPLE_TID, PERF_SAMPLE_TIME,      PERF_SAMPLE_ADDR,
					  PERF_SAMPLE_ID,  PERF_SAMPLE_STREAM_ID, PERF_SAMPLE_CPU };

	for (size_t i = 0; i < COUNT_OF(order) && end - at >= 8; at += type & order[i++] ? 8 : 0)
		if (type & order[i] & (PERF_SAMPLE_TID | PERF_SAMPLE_CPU))
			store_u64(at, load_u64(at) << 32 | load_u64(at) >> 32);
}

static void swap_sample(const struct perf_event_attr *attr, uint8_t *record)
{
	static const uint8_t branch_flags[] = { 1, 1, 1, 1, 16, 4, 2, 4, 3 };
	const uint8_t *end = record + record_header(record).size;
	struct perf_event_attr before_raw = *attr;
	struct sample sample;
	uint8_t *raw;

	fix_pairs(
		record + HEADER_BYTES +
			8 * (size_t)__builtin_popcountll(attr->sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP)),
		end, attr->sample_type);
	before_raw.sample_type &= ~(uint64_t)(PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER |
					      PERF_SAMPLE_STACK_USER);
	if (!sample_parse(&before_raw, record, &sample))
		return;
	raw = (uint8_t *)sample.callchain + 8 * sample.callchain_count;
	if (attr->sample_type & PERF_SAMPLE_RAW && end - raw >= 8) {
		uint64_t first = __builtin_bswap64(load_u64(raw));

		swap_words(raw, min_u64(4 + (uint64_t)__builtin_bswap32(load_u32(&first)), (uint64_t)(end - raw)));
		swap_fields(raw, 4, "4");
	}
	if (!sample_parse(attr, record, &sample))
		return;
	swap_words(sample.stack, sample.stack_size);
	for (size_t i = 0; i < sample.branch_count; i++) {
		uint8_t *flags = (uint8_t *)sample.branches + i * BRANCH_ENTRY_BYTES + 16;

		store_u64(flags, mirror_fields(load_u64(flags), branch_flags, COUNT_OF(branch_flags)));
	}
}

/* NULL for a record that is all 64-bit words. What a string leaves out is text, or is read in the file's order. */
static const char *layout_of(struct perf_event_header header)
{
	static const char *const layouts[] = {
		[PERF_RECORD_MMAP] = "44888",         [PERF_RECORD_COMM] = "44",
		[PERF_RECORD_EXIT] = "44448",         [PERF_RECORD_FORK] = "44448",
		[PERF_RECORD_MMAP2] = "44888448844",  [PERF_RECORD_ITRACE_START] = "44",
		[PERF_RECORD_SWITCH_CPU_WIDE] = "44", [PERF_RECORD_KSYMBOL] = "8422",
		[PERF_RECORD_BPF_EVENT] = "224",      [PERF_RECORD_CGROUP] = "8",
		[PERF_RECORD_TEXT_POKE] = "822",      [RECORD_AUXTRACE] = "8884444",
		[RECORD_TIME_CONV] = "88888",
	};

	if (header.type == PERF_RECORD_MMAP2 && header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
		return "44888"
		       "111111111111111111111111"
		       "44";
	if (header.type < COUNT_OF(layouts) && layouts[header.type])
		return layouts[header.type];
	return header.type < RECORD_ATTR || header.type == RECORD_ID_INDEX || header.type == RECORD_AUXTRACE_INFO ? NULL
														  : "";
}

void record_swap(const struct recording *recording, uint8_t *record)
{
	struct perf_event_header header = record_header(record);
	const struct perf_event_attr *any = recording->events.count ? &recording->events.items[0].attr.pe : NULL;
	size_t body = header.size - HEADER_BYTES;
	size_t trailer =
		any && header.type < RECORD_ATTR && header.type != PERF_RECORD_SAMPLE ? record_trailer_bytes(any) : 0;
	const char *layout = layout_of(header);
	const struct recorded_event *event;

	trailer = min_u64(trailer, body);
	if (layout)
		swap_fields(record + HEADER_BYTES, body - trailer, layout);
	else
		swap_words(record + HEADER_BYTES, body - trailer);
	swap_words(record + header.size - trailer, trailer);
	if (trailer)
		fix_pairs(record + header.size - trailer, record + header.size,
			  any->sample_type & ~(uint64_t)PERF_SAMPLE_ADDR);
	if (header.type == RECORD_AUXTRACE_INFO && body >= 8)
		fix_pairs(record + HEADER_BYTES, record + header.size, PERF_SAMPLE_TID);
	if (header.type == PERF_RECORD_SAMPLE && (event = recorded_event_of(recording, record)))
		swap_sample(&event->attr.pe, record);
}
