/* perf.data files as the source of a mount. */
#include "tests/support/rig.h"

#include <stdlib.h>

static void mount_file(const char *path)
{
	mount_by(text("\"$TRACEFS\" %s $MNT", path));
}

static void mount_public(const char *name)
{
	const char *folder = getenv("TRACEFS_RECORDINGS");
	const char *path = text("%s/perf.data.%s", folder ? folder : expand("$SOURCE/../shared/recordings"), name);

	if (!exists(path))
		skip("the public recordings are absent");
	mount_file(path);
}

static void assert_raw(const char *path, long size, const char *hash)
{
	assert_number(to_number(sh("stat -c %%s %s", path)), ==, size);
	assert_same(sh("sha256sum < %s | head -c 16", path), hash);
}

static long samples_by_perf(const char *paths)
{
	return to_number(
		sh("for file in %s; do perf script -i $file -F tid -G --no-itrace 2>/dev/null; done | wc -l", paths));
}

UnmountedTest(recordings, from_real_machines_have_their_known_samples_and_perf_reads_each_part)
{
	static const struct {
		const char *name, *parts;
		long samples;
	} known[] = {
		{ "branch-4.14", "thread*", 13 },     { "lost_samples-4.4", "thread*", 191 },
		{ "group_desc-4.14", "thread*", 13 }, { "hybrid_topology", "thread*", 7 },
		{ "i686-3.4", "cpu*", 703 },          { "piped.ctx_switch_namespaces-4.14", "thread*", 7 },
		{ "intel_pt-4.14", ".", 15 },
	};

	for (size_t i = 0; i < sizeof(known) / sizeof(*known); i++) {
		mount_public(known[i].name);
		assert_number(number("stats", "samples"), ==, known[i].samples);
		assert_number(to_number(sh("grep -c '^[0-9-]' samples")), ==, known[i].samples);
		assert_number(samples_by_perf(text("%s/perf.data", known[i].parts)), ==, known[i].samples);
		assert_number(number("stats", "complete"), ==, !strstr(known[i].name, "lost"));
		unmount();
	}
}

UnmountedTest(recordings, give_each_cpus_pt_as_it_was_stored)
{
	mount_public("intel_pt-4.14");
	assert_raw("cpu0/pt.bin", 12240, "e18fc84b18c807ac");
	assert_raw("cpu3/pt.bin", 137728, "0e44c53fe5082aea");
	assert_has(value("status", "cpu_model"), "m7-6Y75");
	assert_has(slurp("cpu3/ptxed.args"), "--cpu 6/78/");
	assert_number(open_errno("cpu0/spe.bin", O_RDONLY), ==, ENODEV);
	sh("cp cpu3/perf.data $TMP/one; perf report -D -i $TMP/one > $TMP/dump 2>/dev/null");
	assert_has(sh("grep -c 'PERF_RECORD_AUXTRACE .*cpu: 3' $TMP/dump"), "1");
	unmount();
	mount_file("$TMP/one");
	assert_raw("cpu3/pt.bin", 137728, "0e44c53fe5082aea");
	assert_number(number("cpu0/stats", "aux_bytes"), ==, 0);
}

UnmountedTest(recordings, from_simpleperf_report_their_own_losses)
{
	mount_public("cs_etm-4.19");
	assert_raw("cpu0/etm.bin", 16368, "932c3ce5a3447839");
	assert_raw("cpu6/etm.bin", 22832, "3506a84e6514cf95");
	assert_number(number("stats", "aux_truncated"), ==, 2);
	assert_number(number("stats", "complete"), ==, 0);
	assert_same(sh("tail -n +2 cpu0/gaps | cut -f 2-"), "0\tetm.bin\t16368\t-\taux_truncated\n");
}

static void assert_forged(long samples)
{
	assert_number(number("stats", "samples"), ==, samples);
	assert_same(sh("grep -v '^#' samples | tail -n +2 | cut -f 1-8"),
		    sh("seq 0 %ld | awk '{ printf \"%%d\\t%%d\\t76\\t77\\tforged\\tpage-faults\\t3\\t0x%%x\\n\", "
		       "1000 * ($1 + 1), $1 %% 2, 4096 + $1 }'",
		       samples - 1));
}

UnmountedTest(recordings, read_the_same_in_every_shape_of_the_format)
{
	static const char *const shapes[] = {
		"attr=64",    "attr=200",        "pipe attr=80", "future", "pipe future",
		"big-endian", "big-endian pipe", "zstd=1",       "zstd=2", "zstd=2 pipe big-endian",
	};

	/* The forger and we could share a mistake about the other byte order; perf cannot. */
	assert_same(sh("forge-recording big-endian samples=2 > big; perf script -i big -F comm,tid,cpu,ip | xargs"),
		    "forged 77 [000] 1000 forged 77 [001] 1001\n");
	for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++) {
		sh("forge-recording samples=20000 %s > $TMP/forged", shapes[i]);
		mount_file("$TMP/forged");
		assert_forged(20000);
		assert_number(number("stats", "complete"), ==, 1);
		assert_same(value("status", "host"), strstr(shapes[i], "pipe") ? "-" : "smithy");
		assert_number(samples_by_perf("cpu1/perf.data"), ==, 10000);
		unmount();
	}
}

UnmountedTest(recordings, that_were_cut_short_or_never_finished_are_served_to_the_last_whole_record)
{
	static const char *const damages[] = {
		"forge-recording | head -c $((248 + 48 + 7 * 48 + 20))",
		"forge-recording pipe | head -c $((152 + 48 + 7 * 48 + 3))",
		"forge-recording samples=7 | head -c -5",
		"forge-recording pipe samples=7; head -c 4096 /dev/zero",
		"forge-recording samples=7 > f; head -c 48 f; head -c 8 /dev/zero; tail -c +57 f | head -c -28",
	};

	for (size_t i = 0; i < sizeof(damages) / sizeof(*damages); i++) {
		sh("set +o pipefail; (%s) > cut", damages[i]);
		mount_file("$TMP/cut");
		assert_forged(7);
		assert_number(number("stats", "complete"), ==, 0);
		assert_has(slurp("gaps"), "cut_short");
		assert_number(samples_by_perf("perf.data"), ==, 7);
		unmount();
	}
}

/* What a file gives once `damage` has been done to a copy of it. */
static const char *served_after(const char *damage)
{
	const char *served;

	sh("cd $TMP && cp whole damaged && %s", damage);
	mount_file("$TMP/damaged");
	assert_has(slurp("gaps"), "cut_short");
	assert_number(samples_by_perf("perf.data"), ==, number("stats", "samples"));
	served = sh("cat stats gaps; cksum < samples");
	unmount();
	return served;
}

UnmountedTest(recordings, with_a_tail_of_zeros_are_served_like_cut_ones)
{
	static const char *const forms[] = { "", "pipe" };

	for (size_t i = 0; i < sizeof(forms) / sizeof(*forms); i++) {
		sh("forge-recording %s samples=500 > $TMP/whole", forms[i]);
		for (int at = 4096; at < 4096 + 3 * 512; at += 512)
			assert_same(served_after(text("truncate -s %d damaged && truncate -r whole damaged", at)),
				    served_after(text("truncate -s %d damaged", at)));
	}
}

UnmountedTest(recordings, that_cannot_be_read_are_refused_with_the_cause_and_the_offset)
{
	static const char *const cases[][2] = {
		{ "true", "too short" },
		{ "seq 100", "PERFILE2 is not at offset 0" },
		{ "forge-recording | zstd", "unpack it with zstd -d" },
		{ "forge-recording | gzip", "unpack it with gzip -d" },
		{ "forge-recording | xz", "unpack it with xz -d" },
		{ "forge-recording | head -c 150",
		  "list of events, of 144 bytes, is larger than the file or than 256M at offset 104" },
		{ "forge-recording pipe samples=0; printf '\\11\\0\\0\\0\\0\\0\\4\\0'",
		  "has the size 4 at offset 200" },
		{ "forge-recording pipe samples=0; printf 'Q\\0\\0\\0\\0\\0\\20\\0not zstd'",
		  "zstd cannot decompress" },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		const char *refusal = sh_fails("(%s) > bad; \"$TRACEFS\" bad $MNT", cases[i][0]);

		assert_has(refusal, cases[i][1]);
		assert_number(occurrences(refusal, "\n"), ==, 1);
	}
	assert_has(sh_fails("mkfifo fifo; \"$TRACEFS\" fifo $MNT"), "not a regular file");
}

UnmountedTest(recordings, are_read_only_and_have_no_instances_or_snapshots)
{
	sh("forge-recording > forged");
	mount_file("$TMP/forged");
	assert_number(open_errno("control", O_WRONLY), ==, EROFS);
	assert_lacks(sh("ls"), "instances");
	assert_lacks(sh("ls"), "snapshots");
	assert_same(value("status", "state"), "stopped");
	sh("cmp perf.data $TMP/forged && cp -r . $TMP/copy");
}

UnmountedTest(recordings, that_shrink_while_mounted_give_an_error)
{
	sh("forge-recording samples=50000 > forged");
	mount_file("$TMP/forged");
	sh("truncate -s 1M $TMP/forged");
	assert_has(sh_fails("cat samples"), "Input/output error");
	assert_has(sh_fails("cat cpu0/perf.data"), "Input/output error");
	assert_has(slurp("error_log"), "shrunk");
}

UnmountedTest(recordings, give_the_same_bytes_wherever_a_reader_seeks)
{
	sh("forge-recording pipe samples=600000 > forged");
	mount_file("$TMP/forged");
	sh("for block in 13 2 9 0 5; do dd if=cpu1/perf.data of=$TMP/sought bs=1M skip=$block seek=$block count=1 "
	   "conv=notrunc status=none; done");
	unmount();
	mount_file("$TMP/forged");
	sh("cp cpu1/perf.data $TMP/whole; for block in 13 2 9 0 5; do "
	   "cmp -n 1M -i ${block}M $TMP/whole $TMP/sought || exit; done");
}
