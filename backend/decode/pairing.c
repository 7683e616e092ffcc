#include "backend/decode/pairing.h"

/* The stack pointer's bit among sampled registers. No x86 sample has the bit that arm64 uses. */
#define X86_SP ((uint64_t)1 << 7)
#define ARM64_SP ((uint64_t)1 << 31)

uint64_t pairing_key(uint32_t tid, uint64_t function, uint64_t frame)
{
	const uint64_t words[] = { tid, function, frame };

	return hash_bytes(words, sizeof(words), 0);
}

bool pairing_frame(const struct sample *sample, bool is_return, uint64_t *frame)
{
	uint64_t bit = sample->register_mask & ARM64_SP ?: sample->register_mask & X86_SP;

	if (!bit)
		return false;
	*frame = load_u64(sample->registers + field_bytes(sample->register_mask & (bit - 1)));
	/* An x86 return has popped its address. */
	if (is_return && bit == X86_SP)
		*frame -= sample->register_abi == PERF_SAMPLE_REGS_ABI_32 ? 4 : 8;
	return true;
}

static int compare_times(const void *a, const void *b)
{
	return compare_u64(((const struct map_slot *)a)->number, ((const struct map_slot *)b)->number);
}

/* Calls that never return, such as those of threads that were killed, would otherwise pile up. */
static bool forget_older_half(struct pairing *pairing)
{
	VEC(struct map_slot) open = { 0 };

	if (!vec_reserve(&open, pairing->entered_ns.count))
		return false;
	map_each(slot, &pairing->entered_ns)
		open.items[open.count++] = *slot;
	vec_sort(&open, compare_times);
	for (size_t i = 0; i < open.count / 2; i++)
		map_remove(&pairing->entered_ns, open.items[i].key);
	vec_fini(&open);
	return true;
}

bool pairing_enter(struct pairing *pairing, uint64_t key, uint64_t time_ns)
{
	if (pairing->entered_ns.count >= MAX_OPEN_CALLS && !forget_older_half(pairing))
		return false;
	return map_set_number(&pairing->entered_ns, key, time_ns);
}

uint64_t pairing_return(struct pairing *pairing, uint64_t key)
{
	const struct map_slot *slot = map_find(&pairing->entered_ns, key);
	uint64_t entered_ns = slot ? slot->number : NO_TIME;

	if (slot)
		map_remove(&pairing->entered_ns, key);
	return entered_ns;
}

void pairing_fini(struct pairing *pairing)
{
	map_fini(&pairing->entered_ns);
	*pairing = (struct pairing){ 0 };
}
