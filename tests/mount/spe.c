/* The table `spe`, from records that real hardware wrote. */
#include "tests/mount/pt.h"

static void fetch_records(void)
{
	fetch_public("spe-ts0.bin", "ts0");
	fetch_public("spe-ts1.bin", "ts1");
	fetch_public("spe-el2.bin", "el2");
}

UnmountedTest(spe, has_the_fields_that_perf_dumps)
{
	fetch_records();
	mount_trace("spe pid=10 trace=ts0 trace=ts1 trace=el2");
	/* perf dumps the 56 bits of an address that a packet holds. */
	assert_agree(
		"tail -n +2 spe | awk '{ sub(/^0x(ff)?/, \"\", $4); sub(/^0xffff/, \"0xff\", $9); gsub(/_/, \"-\", "
		"$12); print $4, $6, $7, $8, $9, "
		"toupper($12) }'",
		"perf report -D -i - < <(cat $TMP/run.data) 2>/dev/null | sed -nE 's/^\\.  [0-9a-f]{8}: ( "
		"[0-9a-f]{2})+ +([A-Z])/\\2/p' |"
		" awk 'function f(k) { return k in v ? v[k] : \"-\" } /^LAT/ { v[$3] = $2 } /^(PC|VA)/ { v[$1] = $2 }"
		" /^EV/ { e = substr($0, 4); gsub(/ /, \",\", e); sub(/MISPRED/, \"&ICTED\", e); sub(/TLB-REFILL/, "
		"\"TLB-WALK\", e); sub(/LLC-REFILL/, \"LLC-MISS\", e) }"
		" /^(TS|END)/ { print substr(v[\"PC\"], 3), f(\"TOT\"), f(\"ISSUE\"), f(\"XLAT\"), f(\"VA\"), e; "
		"delete v }'");
}

UnmountedTest(spe, never_joins_a_cut_record_to_the_next)
{
	fetch_records();
	sh("head -c 12 el2 > cut");
	mount_trace("spe pid=10 trace=el2");
	char *whole = sh("tail -n +2 spe");

	mount_trace("spe pid=10 trace=cut truncated trace=el2");
	assert_has(slurp("spe"), "# lost a record that was cut short");
	assert_same(sh("tail -n +2 spe | grep -v '^#'"), whole);
}
