/* The table `branches`, from LBR and BTS. */
#include "tests/mount/pt.h"

UnmountedTest(branches, are_the_filled_lbr_entries_that_perf_shows)
{
	fetch_public("perf.data.branch-4.14", "run.data");
	mount_recording("ro");
	assert_number(to_number(sh("tail -n +2 branches | wc -l")), ==, 416 - 29);
	assert_agree("tail -n +2 branches | awk '{ print $4, $5, $7, $8 + 0 }'",
		     "perf script -i $TMP/run.data -F brstack 2>/dev/null | awk '{ for (i = NF; i; i--) { split($i, f, "
		     "\"/\");"
		     " if (f[1] f[2] != \"0x00x0\") print f[1], f[2], f[3] == \"M\", f[6] } }'");
}

UnmountedTest(branches, are_the_bts_entries_without_the_filler)
{
	sh("for word in 1 2 0 0 0 0 3 4 0; do printf \"\\\\$word\\\\0\\\\0\\\\0\\\\0\\\\0\\\\0\\\\0\"; done > entries");
	mount_trace("bts pid=10 trace=entries");
	assert_same(sh("tail -n +2 branches | cut -f 3-5"), "10\t0x1\t0x2\n10\t0x3\t0x4\n");
}
