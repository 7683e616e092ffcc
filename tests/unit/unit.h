/* What every unit test uses. Each test is a process of its own, so the daemon's globals start fresh. */
#pragma once

#include <criterion/criterion.h>
#include <inttypes.h>

#include "tests/support/text.h"
/* The daemon has a macro of the same name. */
#undef PRINTF

#include "base.h"
#include "budget.h"
#include "cpuset.h"
#include "text.h"

/* A test that also fails if it leaks, from the heap or from the memory budget. */
#define UnitTest(suite, name)                                                                                          \
	static void suite##_##name##_body(void);                                                                       \
	Test(suite, name, .fini = scratch_remove, .timeout = 120)                                                      \
	{                                                                                                              \
		suite##_##name##_body();                                                                               \
		assert_no_leaks();                                                                                     \
	}                                                                                                              \
	static void suite##_##name##_body(void)

#define assert_hex(got, want) assert_hex_at(__FILE__, __LINE__, #got, got, want)
void assert_hex_at(const char *file, int line, const char *name, uint64_t got, uint64_t want);
void assert_no_leaks(void);

/* Seeded from $SEED. */
uint64_t random_u64(void);
uint64_t random_below(uint64_t limit);
#define random_of(array) ((array)[random_below(COUNT_OF(array))])

/* A folder that goes when the test ends. */
const char *scratch(void);
void scratch_remove(void);
/* Writes a file under it, making its folders, and gives the full path. */
char *scratch_file(const char *name, const void *bytes, size_t size);

/* Takes over the buffer. */
char *buf_kept(struct buf *buf);
char *cpus_text(const struct cpuset *cpus);
