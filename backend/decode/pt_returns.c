#include "backend/decode/pt_returns.h"

/* The depth of the CPU's own stack for compressing returns. */
#define CPU_DEPTH 64

static uint64_t address_of(const struct return_slot *slot, const struct pt_legs *legs)
{
	return slot->origin + (slot->station ? station_at(legs->words.items, slot->station)->offset : 0);
}

size_t pt_returns_make_room(struct pt_returns *returns)
{
	struct return_slot *bottom = pt_returns_bottom(returns);

	/* The first free slot moves too, since a sprint keeps its origin there. */
	if (returns->count > RETURN_SLOTS / 4) {
		memmove(bottom, bottom + returns->count - CPU_DEPTH, (CPU_DEPTH + 1) * sizeof(*bottom));
		returns->count = CPU_DEPTH;
	}
	return RETURN_SLOTS - 3 - returns->count;
}

void pt_returns_push(struct pt_returns *returns, uint64_t ip)
{
	pt_returns_make_room(returns);
	pt_returns_bottom(returns)[returns->count++] = (struct return_slot){ .origin = ip };
}

uint64_t pt_returns_pop(struct pt_returns *returns, const struct pt_legs *legs)
{
	return returns->count ? address_of(&pt_returns_bottom(returns)[--returns->count], legs) : 0;
}

void pt_returns_forget_stations(struct pt_returns *returns, const struct pt_legs *legs)
{
	struct return_slot *bottom = pt_returns_bottom(returns);

	for (size_t i = 0; i < returns->count; i++)
		bottom[i] = (struct return_slot){ .origin = address_of(&bottom[i], legs) };
}
