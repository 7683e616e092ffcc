/* What the tests of the tables decoded from trace hardware share. */
#pragma once

#include "tests/mount/samples.h"

#include <stdlib.h>

/* Copies a public recording to $TMP, under that name. */
static inline void fetch_public(const char *name, const char *copy)
{
	const char *path = text("%s/%s", getenv("TRACEFS_RECORDINGS") ?: expand("$SOURCE/../shared/recordings"), name);

	if (!exists(path))
		skip("the public recordings are absent");
	sh("cp %s $TMP/%s", path, copy);
}

static inline void mount_trace(const char *steps)
{
	sh("cd $TMP; wrap-trace %s > run.data", steps);
	mount_recording("ro");
}

/* The two commands must print the same, and something. */
static inline void assert_agree(const char *ours, const char *theirs)
{
	sh("(%s) > $TMP/ours; (%s) > $TMP/theirs; test -s $TMP/ours", ours, theirs);
	assert_same(sh("diff $TMP/ours $TMP/theirs | head -20; true"), "");
}

static inline void require_libipt(void)
{
#if !defined(WITH_LIBIPT) || !defined(__x86_64__)
	skip("it needs libipt and an x86-64 CPU");
#endif
}

/* Leaves in $TMP/a the path of a small program, and in $TMP/b all of another that lies at the same addresses. */
static inline void step_programs(void)
{
	require_libipt();
	put_file("$TMP/a.c", "int leaf(int n) { if (n) n++; return n; }\n"
			     "int down(int n) { return n ? down(n - 1) : leaf(n); }\n"
			     "int (*pointer)(int) = leaf;\n"
			     "int main(void) { __asm__(\"int3\"); down(1); pointer(2); __asm__(\"int3\"); }\n");
	sh("cd $TMP; cc -O0 -o small a.c; cc -D_GNU_SOURCE -o pt-truth $SOURCE/tests/guest/pt-truth/*.c -lipt;"
	   "./pt-truth -p 1 a ./small; ./pt-truth -a -p 64 b /bin/true");
}
