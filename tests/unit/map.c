#include "tests/unit/unit.h"

#include "backend/base/map.h"

#define KEYS 200

UnitTest(map, agrees_with_an_array_through_insertions_and_removals)
{
	uint64_t keys[KEYS] = { 0, UINT64_MAX }, values[KEYS] = { 0 };
	struct map map = { 0 };

	for (size_t i = 2; i < KEYS; i++)
		keys[i] = i % 2 ? random_u64() : i << 40;
	for (uint64_t step = 1; step < 5000; step++) {
		size_t chosen = random_below(KEYS), count = 0;
		uint64_t sum = 0;

		values[chosen] = random_below(5) < 2 ? 0 : step;
		if (values[chosen])
			map_set_number(&map, keys[chosen], step);
		else
			map_remove(&map, keys[chosen]);
		for (size_t i = 0; i < KEYS; i++) {
			const struct map_slot *slot = map_find(&map, keys[i]);

			assert_number(slot ? slot->number : 0, ==, values[i]);
			count += values[i] != 0;
			sum += values[i];
		}
		map_each(slot, &map)
			sum -= slot->number;
		assert_number(sum, ==, 0);
		assert_number(map.count, ==, count);
	}
	map_fini(&map);
}
