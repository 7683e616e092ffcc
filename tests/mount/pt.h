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
