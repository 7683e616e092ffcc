#include "backend/decode/function_numbers.h"

#include "backend/decode/input_state.h"

#define PAGE_OFFSET_MASK 0xfff

static uint64_t hash_name(const char *name, uint64_t seed)
{
	return name ? hash_bytes(name, strlen(name) + 1, seed) : seed + 1;
}

/* Static functions may share a name. Their sizes and places in a page tell them apart, wherever the file is loaded. */
static uint64_t key_of(const struct location *location)
{
	uint64_t shape[] = { location->end - location->start, location->start & PAGE_OFFSET_MASK };
	uint64_t seed = location->provisional ? 0 : hash_bytes(shape, sizeof(shape), location->kernel);

	return hash_name(location->symbol, hash_name(location->dso, seed));
}

int function_number(struct function_numbers *functions, struct input *input, uint64_t address,
		    struct function_range *range)
{
	__auto_type recent = &functions->recent[(address >> 6 ^ address >> 16) % FUNCTION_SLOTS];
	struct location location;
	struct map_slot *slot;

	*range = recent->range;
	if (recent->space_key == input->names.space_key && address >= range->start && address < range->end)
		return 0;
	if (input_locate(input, address, &location) < 0)
		return -ENOMEM;
	slot = map_insert(&functions->numbers, key_of(&location));
	if (!slot)
		return -ENOMEM;
	slot->number = slot->number ?: functions->numbers.count;
	*range = (struct function_range){ location.start, location.end, (uint32_t)slot->number, location.symbol };
	if (!location.provisional) {
		recent->space_key = input->names.space_key;
		recent->range = *range;
	}
	return 0;
}

void function_numbers_fini(struct function_numbers *functions)
{
	map_fini(&functions->numbers);
}
