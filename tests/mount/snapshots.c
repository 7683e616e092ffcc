/* `snapshots/`: frozen, seekable copies. */
#include "tests/support/rig.h"

#include <sys/mman.h>

static void snapshot_of_100_calls(void)
{
	control("stack fp; sample $HIT");
	workload("cpu=0 calls=30 cpu=1 calls=70");
	sh("mkdir snapshots/s");
}

EngineTest(snapshots, hold_the_samples_and_counters_of_their_moment_while_recording_goes_on)
{
	snapshot_of_100_calls();
	workload("cpu=1 calls=5");
	assert_same(snapshot_calls("snapshots/s/perf.data"), "0-99");
	assert_same(snapshot_calls("snapshots/s/cpu1/perf.data"), "30-99");
	assert_number(count("snapshots/s/cpu0/counters", "$HIT"), ==, 30);
	assert_number(count("snapshots/s/counters", "$HIT"), ==, 100);
	assert_number(number("snapshots/s/stats", "samples"), ==, 100);
	control("stop");
	assert_same(call_ranges(perf_script("perf.data", "trace")), "0-99,0-4");
}

MountTest(snapshots, perf_report_reads_one_in_place_with_symbols)
{
	struct job *target = workload_paused("wait hot=300 cool=100 wait");

	control("mode overwrite; target pid %d; sample cpu-clock:u", target->pid);
	workload_step(target);
	sh("mkdir snapshots/s");
	char **symbols = split(sh("perf report -i snapshots/s/perf.data --stdio -q --sort symbol"), "\n");

	assert_has(symbols[0], "hot_loop");
	assert_has(symbols[1], "cool_loop");
}

MountTest(snapshots, perf_data_has_features_and_build_ids)
{
	snapshot_of_100_calls();
	const char *header = sh("perf report -i snapshots/s/perf.data --header-only");

	assert_has(header, sh("uname -r"));
	assert_has(header, "name = $HIT");
	assert_has(sh("perf buildid-list -i snapshots/s/perf.data"),
		   split(sh("readelf -n \"$TOOLS/workload\" | sed -n 's/.*Build ID: //p'"), "\n")[0]);
}

MountTest(snapshots, perf_data_has_its_true_size_and_can_be_seeked_and_mapped)
{
	struct stat status;
	char tail[64];

	control("sample $HIT");
	workload("calls=30000");
	sh("mkdir snapshots/s");
	int fd = open_file("snapshots/s/perf.data", O_RDONLY);

	check(!fstat(fd, &status), "%m");
	assert_number(lseek(fd, -10, SEEK_END), ==, status.st_size - 10);
	assert_number(read(fd, tail, sizeof(tail)), ==, 10);
	const char *mapped = mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, fd, 0);

	check(mapped != MAP_FAILED, "mmap: %m");
	check(!memcmp(mapped + status.st_size - 10, tail, 10), "the mapping and read() disagree");
	/* Touching pages from the last to the first makes the daemon serve offsets out of order. */
	for (off_t offset = status.st_size - 1; offset >= 0; offset -= 4096)
		(void)*(const volatile char *)(mapped + offset);
	assert_number(write(open_file("$TMP/copy", O_WRONLY | O_CREAT), mapped, status.st_size), ==, status.st_size);
	assert_same(snapshot_calls("$TMP/copy"), "0-29999");
}

MountTest(snapshots, cp_r_ends_and_copies_everything)
{
	control("interval 10ms");
	snapshot_of_100_calls();
	sh("cp -r snapshots/s $TMP/copy && diff -r snapshots/s $TMP/copy");
	assert_same(snapshot_calls("$TMP/copy/perf.data"), "0-99");
	assert_number(count("$TMP/copy/cpu1/counters", "$HIT"), ==, 70);
	sh("tar -C snapshots -c s/perf.data | tar -xO | cmp - $TMP/copy/perf.data");
}

MountTest(snapshots, are_read_only_and_have_no_folders_of_their_own)
{
	snapshot_of_100_calls();
	sh_fails("echo start > snapshots/s/control");
	check(!exists("snapshots/s/snapshots") && !exists("snapshots/s/instances"), "a snapshot should not nest");
	check(mkdir("snapshots/s", 0755) && errno == EEXIST, "%m");
	assert_has(slurp("snapshots/s/control"), "$HIT");
}

MountTest(snapshots, outlive_later_changes_to_the_instance)
{
	snapshot_of_100_calls();
	const char *counters = slurp("snapshots/s/counters");

	control("reset");
	control("ring 64K; sample $EXIT");
	workload("calls=5000");
	control("clear");
	assert_same(slurp("snapshots/s/counters"), counters);
	assert_same(snapshot_calls("snapshots/s/perf.data"), "0-99");
	assert_number(occurrences(sh("perf script -i snapshots/s/perf.data -F ip,sym"), " walk_steps"), ==, 100);
}

MountTest(snapshots, a_name_used_again_shows_the_new_snapshot)
{
	snapshot_of_100_calls();
	assert_same(snapshot_calls("snapshots/s/perf.data"), "0-99");
	workload("calls=500");
	sh("rmdir snapshots/s && mkdir snapshots/s");
	assert_same(snapshot_calls("snapshots/s/perf.data"), "0-99,0-499");
}

MountTest(snapshots, belong_to_their_instance)
{
	control_at(instance_new("a"), "sample $HIT");
	workload("calls=8");
	sh("mkdir instances/a/snapshots/s");
	assert_same(sh("ls snapshots"), "");
	assert_same(snapshot_calls("instances/a/snapshots/s/perf.data"), "0-7");
}

UnmountedTest(snapshots, count_against_memory_until_they_are_removed)
{
	int taken = 0;

	mount_with("memory=16M");
	control("cpus 1; mode overwrite; ring 2M; backlog 2M; sample $HIT");
	do {
		workload("cpu=1 calls=40000");
		assert_number(number("status", "memory_bytes"), <=, 16 << 20);
	} while (!mkdir(text("snapshots/s%d", taken), 0755) && ++taken < 16);
	assert_number(errno, ==, ENOMEM);
	assert_number(taken, >, 0);
	assert_has(slurp("error_log"), "memory=");
	sh("rmdir snapshots/*; mkdir snapshots/again; rmdir snapshots/again");
	control("clear");
	eventually(number("status", "memory_bytes") == 0);
}
