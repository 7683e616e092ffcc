#include "cpuset.h"
#include "text.h"

#define WORDS (MAX_CPUS / 64)

void cpuset_put(struct cpuset *set, int cpu, bool member)
{
	uint64_t bit = (uint64_t)1 << (cpu % 64);

	set->bits[cpu / 64] = member ? set->bits[cpu / 64] | bit : set->bits[cpu / 64] & ~bit;
}

void cpuset_fill(struct cpuset *set)
{
	memset(set, 0xff, sizeof(*set));
}

void cpuset_and(struct cpuset *set, const struct cpuset *other)
{
	for (int i = 0; i < WORDS; i++)
		set->bits[i] &= other->bits[i];
}

void cpuset_or(struct cpuset *set, const struct cpuset *other)
{
	for (int i = 0; i < WORDS; i++)
		set->bits[i] |= other->bits[i];
}

void cpuset_minus(struct cpuset *set, const struct cpuset *other)
{
	for (int i = 0; i < WORDS; i++)
		set->bits[i] &= ~other->bits[i];
}

bool cpuset_equal(const struct cpuset *a, const struct cpuset *b)
{
	return !memcmp(a, b, sizeof(*a));
}

int cpuset_count(const struct cpuset *set)
{
	int count = 0;

	for (int i = 0; i < WORDS; i++)
		count += __builtin_popcountll(set->bits[i]);
	return count;
}

int cpuset_next(const struct cpuset *set, int cpu)
{
	for (; cpu < MAX_CPUS; cpu = (cpu / 64 + 1) * 64) {
		uint64_t rest = set->bits[cpu / 64] >> (cpu % 64);

		if (rest)
			return cpu + __builtin_ctzll(rest);
	}
	return -1;
}

static bool take_cpu(const char **text, uint64_t *cpu)
{
	size_t length = strspn(*text, "0123456789");
	bool valid = parse_digits(*text, length, 10, cpu) && *cpu < MAX_CPUS;

	*text += length + strspn(*text + length, " ");
	return valid;
}

int cpuset_parse(struct cpuset *set, const char *text, struct error *err)
{
	*set = (struct cpuset){ 0 };
	for (const char *at = text; *(at += strspn(at, ", \n"));) {
		const char *item = at;
		uint64_t first, last;
		bool valid = take_cpu(&at, &first);

		last = first;
		if (valid && *at == '-') {
			at += 1 + strspn(at + 1, " ");
			valid = take_cpu(&at, &last);
		}
		if (!valid || last < first)
			return error_at(err, item, EINVAL,
					"'%.64s' is not a list of CPUs below %d; write one like 0-3,8", text, MAX_CPUS);
		while (first <= last)
			cpuset_put(set, (int)first++, true);
	}
	return 0;
}

void cpuset_print(const struct cpuset *set, struct buf *out)
{
	const char *separator = "";

	for (int first = cpuset_next(set, 0), last; first >= 0; first = cpuset_next(set, last + 1)) {
		for (last = first; cpuset_has(set, last + 1);)
			last++;
		buf_printf(out, "%s%d", separator, first);
		if (last > first)
			buf_printf(out, "-%d", last);
		separator = ",";
	}
}
