#include "backend/decode/blind_times.h"

static int compare_starts(const void *a, const void *b)
{
	return compare_u64(((const struct blind_time *)a)->from_ns, ((const struct blind_time *)b)->from_ns);
}

void blind_times_settle(blind_times *times)
{
	size_t kept = 0;

	vec_sort(times, compare_starts);
	vec_each(time, times) {
		if (kept && time->from_ns <= times->items[kept - 1].to_ns)
			times->items[kept - 1].to_ns = max_u64(times->items[kept - 1].to_ns, time->to_ns);
		else
			times->items[kept++] = *time;
	}
	times->count = kept;
}

bool blind_times_overlap(const blind_times *times, uint64_t from_ns, uint64_t to_ns)
{
	size_t begun = vec_bisect(times, from_ns, <, to_ns);

	return begun && times->items[begun - 1].to_ns > from_ns;
}
