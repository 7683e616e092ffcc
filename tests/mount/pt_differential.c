/* The PT decoder against libipt's instruction decoder, on random programs. tests/pt/README.md has the method. */
#include "tests/mount/pt.h"

#define CASES 30

/* SEED=N gives other cases. */
UnmountedTest(pt_differential, random_programs_decode_as_libipt_decodes_them)
{
	const long first = to_number(getenv("SEED") ?: "0") * CASES + 1;

	require_libipt();
	for (long seed = first; seed < first + CASES; seed++) {
		sh("cd $TMP; $TOOLS/../pt/random-pt %ld write", seed);
		mount_recording("ro");
		sh("for table in branches instructions; do $TOOLS/../pt/random-pt %ld $table < cpu0/$table; done",
		   seed);
		unmount();
		assert_agree("$TOOLS/../pt/print-moves sprint $TMP/run.data",
			     "$TOOLS/../pt/print-moves careful $TMP/run.data");
	}
}
