#include "backend/decode/spe.h"

enum { CLASS_OTHER, CLASS_MEMORY, CLASS_BRANCH };

/* The word applies if the masked payload has that value. */
static const struct {
	uint8_t class, mask, value;
	const char *word;
} operation_words[] = {
	{ CLASS_OTHER, 0x00, 0x00, "other" },
	{ CLASS_OTHER, 0xff, 0x01, "cond" },
	{ CLASS_OTHER, 0x89, 0x08, "sve" },
	{ CLASS_OTHER, 0x8b, 0x0a, "fp" },
	{ CLASS_OTHER, 0x8d, 0x0c, "predicated" },
	{ CLASS_MEMORY, 0x01, 0x00, "load" },
	{ CLASS_MEMORY, 0x01, 0x01, "store" },
	{ CLASS_MEMORY, 0xfe, 0x04, "simd" },
	{ CLASS_MEMORY, 0xfe, 0x10, "unspecified" },
	{ CLASS_MEMORY, 0xfe, 0x14, "tag" },
	{ CLASS_MEMORY, 0xfe, 0x20, "memcpy" },
	{ CLASS_MEMORY, 0xff, 0x25, "memset" },
	{ CLASS_MEMORY, 0xfe, 0x30, "sysreg" },
	{ CLASS_MEMORY, 0xe6, 0x06, "atomic" },
	{ CLASS_MEMORY, 0xea, 0x0a, "exclusive" },
	{ CLASS_MEMORY, 0xf2, 0x12, "acquire_release" },
	{ CLASS_MEMORY, 0x0a, 0x08, "sve" },
	{ CLASS_MEMORY, 0x0e, 0x0c, "predicated" },
	{ CLASS_MEMORY, 0x8a, 0x88, "gather_scatter" },
	{ CLASS_BRANCH, 0x00, 0x00, "branch" },
	{ CLASS_BRANCH, 0x01, 0x01, "cond" },
	{ CLASS_BRANCH, 0x02, 0x02, "indirect" },
	{ CLASS_BRANCH, 0x04, 0x04, "gcs" },
	{ CLASS_BRANCH, 0x18, 0x08, "call" },
	{ CLASS_BRANCH, 0x18, 0x10, "return" },
};

static const char *const event_names[] = {
	"exception",     "retired",    "l1d_access",           "l1d_refill",        "tlb_access",
	"tlb_walk",      "not_taken",  "mispredicted",         "llc_access",        "llc_miss",
	"remote_access", "misaligned", [16] = "transactional", "partial_predicate", "empty_predicate",
	"l2d_access",    "l2d_miss",   "modified_line",        "recently_fetched",  "snooped",
	"streaming_sve", "smcu",
};

static const char *const neoverse_sources[16] = {
	[0] = "l1d", [8] = "l2", "peer_core", "local_cluster", "system_cache", "peer_cluster", "remote", "dram",
};

static const char *const ampere_sources[16] = {
	[0] = "chip_cache_or_device", [3] = "system_cache", [5] = "remote", [7] = "dram", "l1d", "l2",
};

static void add_word(struct buf *out, size_t start, const char *word)
{
	if (out->size > start)
		buf_char(out, ',');
	buf_str(out, word);
}

void spe_describe_operation(const struct spe_record *record, struct buf *out)
{
	uint64_t class = record->values[SPE_OPERATION] >> 8, payload = record->values[SPE_OPERATION] & 0xff;
	size_t start = out->size;

	if (!spe_has(record, SPE_OPERATION)) {
		buf_char(out, '-');
		return;
	}
	for (size_t i = 0; i < COUNT_OF(operation_words); i++)
		if (operation_words[i].class == class &&
		    (payload & operation_words[i].mask) == operation_words[i].value)
			add_word(out, start, operation_words[i].word);
	if ((class == CLASS_OTHER && (payload & 0x89) == 0x08) || (class == CLASS_MEMORY && (payload & 0x0a) == 0x08)) {
		add_word(out, start, "vl");
		buf_decimal(out, (uint64_t)32 << (payload >> 4 & 7));
	}
	if (out->size == start)
		buf_hex(out, record->values[SPE_OPERATION]);
}

void spe_describe_events(const struct spe_record *record, struct buf *out)
{
	size_t start = out->size;

	for (uint64_t bits = record->values[SPE_EVENTS]; bits; bits &= bits - 1) {
		size_t bit = (size_t)__builtin_ctzll(bits);
		const char *name = bit < COUNT_OF(event_names) ? event_names[bit] : NULL;

		add_word(out, start, name ?: "bit");
		if (!name)
			buf_decimal(out, bit);
	}
	if (out->size == start)
		buf_char(out, '-');
}

static const char *const *sources_of(uint64_t midr)
{
	/* The implementer and the part number. */
	switch (midr & 0xff00fff0) {
	case 0x4100d0c0: /* Neoverse N1 */
	case 0x4100d490: /* N2 */
	case 0x4100d400: /* V1 */
	case 0x4100d4f0: /* V2 */
		return neoverse_sources;
	case 0xc000ac30: /* AmpereOne */
	case 0xc000ac40:
		return ampere_sources;
	default:
		return NULL;
	}
}

static const char *source_name(const struct spe_record *record, uint64_t midr)
{
	const char *const *names = sources_of(midr);
	uint64_t source = record->values[SPE_SOURCE];
	bool is_load = (record->values[SPE_OPERATION] & 0x301) == CLASS_MEMORY << 8;

	return spe_has(record, SPE_SOURCE) && is_load && names && source < COUNT_OF(neoverse_sources) ? names[source]
												      : NULL;
}

void spe_describe_source(const struct spe_record *record, uint64_t midr, struct buf *out)
{
	const char *name = source_name(record, midr);

	if (name)
		buf_str(out, name);
	else if (spe_has(record, SPE_SOURCE))
		buf_hex(out, record->values[SPE_SOURCE]);
	else
		buf_char(out, '-');
}

const char *spe_access(const struct spe_record *record)
{
	if (record->values[SPE_OPERATION] >> 8 != CLASS_MEMORY)
		return NULL;
	return record->values[SPE_OPERATION] & 1 ? "store" : "load";
}

void spe_describe_level(const struct spe_record *record, uint64_t midr, struct buf *out)
{
	/* Bits of the events packet, the furthest level first. */
	static const struct {
		unsigned bit;
		const char *name;
	} levels[] = { { 10, "remote" }, { 9, "llc_miss" }, { 8, "llc" }, { 20, "l2_miss" },
		       { 19, "l2" },     { 3, "l1d_miss" }, { 2, "l1d" } };
	const char *name = source_name(record, midr);

	for (size_t i = 0; !name && i < COUNT_OF(levels); i++)
		if (record->values[SPE_EVENTS] >> levels[i].bit & 1)
			name = levels[i].name;
	if (name)
		buf_str(out, name);
	else
		spe_describe_source(record, midr, out);
}
