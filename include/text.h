/* Numbers, sizes, times and CPU lists as people type them, and names made safe to print. */
#pragma once

#include "base.h"

/* Decimal, or hexadecimal after 0x. False for anything else, overflow included. */
bool parse_u64(const char *text, uint64_t *value);
/* Exactly the digits of that base. */
bool parse_digits(const char *text, size_t length, unsigned base, uint64_t *value);
int parse_size(const char *text, uint64_t *bytes, struct error *err);
int parse_duration(const char *text, uint64_t *ns, struct error *err);

/* Returned by value so that they can sit in a printf call. They parse back to the same number. */
struct short_text {
	char text[32];
};
struct short_text size_text(uint64_t bytes);
struct short_text duration_text(uint64_t ns);

bool has_prefix(const char *text, const char *prefix);
bool has_prefix_nocase(const char *text, const char *prefix);
/* Strips spaces in place. */
char *trim(char *text);
/* Cuts the first word off *text, in place, and leaves *text at the next. "" at the end. */
char *take_word(char **text);
/* The length of the valid UTF-8 character at `bytes`, or 0. */
size_t utf8_length(const char *bytes, size_t size);
/* Adds a name from outside. What could break a table or start a formula, or is in `extra`, is written \xNN. */
void buf_escaped(struct buf *buf, const char *name, size_t size, const char *extra);

#define MAX_CPUS 4096
#define ALL_CPUS (-1)

struct cpuset {
	uint64_t bits[MAX_CPUS / 64];
};

static inline bool cpuset_has(const struct cpuset *set, int cpu)
{
	return cpu >= 0 && cpu < MAX_CPUS && (set->bits[cpu / 64] >> (cpu % 64) & 1);
}

void cpuset_put(struct cpuset *set, int cpu, bool member);
void cpuset_fill(struct cpuset *set);
void cpuset_and(struct cpuset *set, const struct cpuset *other);
void cpuset_or(struct cpuset *set, const struct cpuset *other);
void cpuset_minus(struct cpuset *set, const struct cpuset *other);
bool cpuset_equal(const struct cpuset *a, const struct cpuset *b);
int cpuset_count(const struct cpuset *set);
/* The lowest member not below `cpu`, or -1. */
int cpuset_next(const struct cpuset *set, int cpu);
int cpuset_parse(struct cpuset *set, const char *text, struct error *err);
void cpuset_print(const struct cpuset *set, struct buf *out);

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define cpuset_each(cpu, set) for (int cpu = cpuset_next(set, 0); cpu >= 0; cpu = cpuset_next(set, cpu + 1))
