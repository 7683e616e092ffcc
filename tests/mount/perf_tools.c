/* What perf's commands need from a perf.data besides samples, in every form that we write, and beside perf's own. */
#include "tests/mount/samples.h"

#include <stdlib.h>
#include <time.h>

/* The files in $TMP that capture_in_every_form leaves, but for the stream. */
static const char *const files[] = { "snapshot", "spool/run.0001.data", "b/perf.data", "of-stream", "of-cpu" };

#define each_file(name)                                                                                                \
	for (const char *const *at_ = files, *(name); at_ < files + sizeof(files) / sizeof(*files) && ((name) = *at_); \
	     at_++)

static void mount_copy(const char *name)
{
	unmount();
	mount_by(text("\"$TRACEFS\" $TMP/%s $MNT", name));
}

/* Runs the program on the first CPU that the test may use. The copy of the stream is what is mounted afterwards. */
static void capture_in_every_form(const char *commands, const char *program)
{
	long cpu = to_number(sh("taskset -cp $$ | sed 's/.*: //; s/[-,].*//'"));

	sh("mkdir $TMP/spool $TMP/b");
	mount_with(text("spool=%s", expand("$TMP/spool")));
	sh("taskset -cp %ld $$; (echo 'target self; onexec on; spool run; %s' > control; exec %s)", cpu, commands,
	   program);
	sh("echo stop > control; mkdir snapshots/s; cp snapshots/s/perf.data $TMP/snapshot; cat perf.data > "
	   "$TMP/stream;"
	   "tar -x -C $TMP/b < snapshots/s/bundle.tar; cp samples $TMP/samples");
	mount_copy("stream");
	sh("cp perf.data $TMP/of-stream; cp cpu%ld/perf.data $TMP/of-cpu", cpu);
}

/* With no build-id cache, as on a machine where perf record has never run. */
static char *perf(const char *arguments, const char *file, const char *filter)
{
	return sh("cd $TMP; HOME=/none TZ=UTC perf %s -i %s 2>/dev/null | %s", arguments, file, filter);
}

#define FIRST_SECOND "sed -n 1p | xargs -I{} date -u -d {} +%s"
/* perf leaves the dies out on some machines that show them. */
#define MACHINE                                                                                                        \
	"grep -E '^# (total mem|sibling [st]|CPU [0-9]|node[0-9]+ |cpu pmu cap)' | sed 's/, free.*//; s/ Die "         \
	"ID.*,//' | sort"

UnmountedTest(perf_tools, every_form_has_the_time_of_day_and_the_machine_as_perf_records_them)
{
	long before = time(NULL);

	capture_in_every_form("sample cpu-clock:u", "workload hot=30");
	record("-e cpu-clock:u true");
	const char *machine = perf("report --header-only -I", "run.data", MACHINE);
	const char *second = perf("script -F tod", "- < stream", FIRST_SECOND);

	assert_number(to_number(second), >=, before);
	assert_number(to_number(second), <=, time(NULL));
	assert_has(machine, "Socket ID");
	assert_same(perf("report --header-only -I", "- < stream", MACHINE), machine);
	each_file(file)
	{
		assert_number(labs(to_number(perf("script -F tod", file, FIRST_SECOND)) - to_number(second)), <=, 1);
		assert_same(perf("report --header-only -I", file, MACHINE), machine);
	}
	assert_lacks(perf("report --stdio --sort socket", "snapshot", "cat"), "-001");
	assert_number(number("status", "realtime_offset_ns") / 1000000000, <=, before);
}

UnmountedTest(perf_tools, percentages_of_time_span_the_samples)
{
	capture_in_every_form("sample cpu-clock:u", "workload hot=50");
	for (size_t i = 0; i < 3; i++) {
		assert_same(perf("script --time 0%-100% --ns -F time", files[i], "tr -d ' .:' | sed 's/^0*//'"),
			    sh("tail -n +2 $TMP/samples | cut -f 1"));
		assert_same(perf("report --header-only", files[i], "sed -n 's/.*time of .* sample : //p'"),
			    perf("script -F time", files[i], "sed -n '1p; $p' | tr -d ' :'"));
	}
}

UnmountedTest(perf_tools, the_vdso_has_its_build_id_and_perf_still_names_its_code_without_a_cache)
{
	put_file("$TMP/p.c", "#include <time.h>\n"
			     "int main(void) { while (clock() < 60000) for (int i = 0; i < 99999; i++) time(0); }\n");
	sh("cd $TMP; cc -o p p.c; HOME=$TMP perf record -q --no-bpf-event -e cpu-clock:u -o run.data ./p");
	const char *id = perf("buildid-list", "run.data", "sed -n 's/ .vdso.$//p' | tr -d '\\n'");

	if (!*id)
		skip("time() does not run in a vDSO with a build id");
	capture_in_every_form("sample cpu-clock:u/freq=4000/", "$TMP/p");
	each_file(file) assert_has(perf("script --show-mmap-events", file, "grep 'MMAP2.*vdso'"), id);
	assert_has(perf("script --show-mmap-events", "- < stream", "grep 'MMAP2.*vdso'"), id);
	assert_has(perf("buildid-list", "snapshot", "grep vdso"), id);
	assert_has(perf("buildid-list", "spool/run.0001.data", "grep vdso"), id);
	assert_has(perf("script -F ip,sym,dso", "snapshot", "grep -F '[vdso]' | sort -u"), "time ([vdso])");
	assert_has(slurp("dsos"), id);
	/* As if it came from another kernel: neither of us may name it from this machine's vDSO. */
	sh("cd $TMP; perl -0777 -pe 'BEGIN { $id = pack \"H*\", \"%s\" } s/\\Q$id\\E/~$id/ge' stream > other", id);
	assert_lacks(perf("script -F ip,sym,dso", "- < other", "grep -F '[vdso]' | sort -u"), "time");
	mount_copy("other");
	assert_same(sh("cut -f 9,10 samples | grep -F '[vdso]' | grep -c time; true"), "0\n");
}

UnmountedTest(perf_tools, a_tracepoint_has_its_plain_name_for_perf_and_its_written_one_for_us)
{
	capture_in_every_form("sample sched:sched_switch/call-graph=fp/,raw_syscalls:sys_enter:k,"
			      "raw_syscalls:sys_exit/period=1/,sched:sched_process_exit/name=mine/",
			      "sleep .01");
	const char *ours = sh("cut -f 6 $TMP/samples | sort -u");

	assert_has(ours, "sched:sched_switch/call-graph=fp/\n");
	assert_has(perf("script -F event", "- < stream", "sort -u"), "sched:sched_switch: ");
	assert_has(perf("sched timehist", "snapshot", "cat"), "sleep[");
	assert_has(perf("trace 2>&1", "snapshot -o /dev/stdout", "cat"), "nanosleep(");
	each_file(file)
	{
		assert_same(perf("evlist", file, "grep -v '^#'"),
			    "sched:sched_switch\nraw_syscalls:sys_enter\nraw_syscalls:sys_exit\nmine\ndummy:u\n");
		mount_copy(file);
		assert_same(sh("cut -f 6 samples | sort -u"), ours);
	}
	/* A spooled file that was never finished has the names only at its start. */
	sh("cd $TMP; head -c -2000 spool/run.0001.data > cut");
	mount_copy("cut");
	assert_same(sh("cut -f 6 samples | sort -u"), ours);
}

UnmountedTest(perf_tools, a_recordings_files_have_its_own_machine_and_clock_in_either_byte_order)
{
	static const char *const shapes[] = { "", "big-endian" };
	const char *wanted = "grep -E '^# (host|nrcpus|sibling|CPU |reference|total|node)'";

	for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++) {
		sh("forge-recording described %s > $TMP/run.data", shapes[i]);
		mount_recording("ro");
		assert_same(perf("report --header-only -I", "$MNT/cpu1/perf.data", wanted),
			    perf("report --header-only -I", "run.data", wanted));
		assert_has(perf("report --header-only -I", "$MNT/cpu1/perf.data", wanted),
			   "CPU 1: Core ID 7, Socket ID 1");
		assert_has(perf("script -F tod", "$MNT/cpu1/perf.data", "uniq"), "2001-09-09 01:46:40");
		assert_has(perf("buildid-list", "$MNT/cpu1/perf.data", "cat"), "69642e2e /bin/forged\n");
	}
}

/* Two sockets, numbered as a hypervisor may, with cores of two threads. CPU 5 is offline, and node 2 has no CPU. */
UnmountedTest(perf_tools, the_topology_is_that_of_the_machine_whatever_its_shape)
{
	sh("mkdir -p $TMP/sys/devices/system/{cpu,node/node{0,1,2}} $TMP/sys/bus/event_source/devices/cpu/caps;"
	   "cd $TMP/sys/bus/event_source/devices; echo 4 > cpu/type; echo 32 > cpu/caps/branches;"
	   "cd $TMP/sys/devices/system; echo 0-4,6 > cpu/online; echo 0-6 > cpu/possible;"
	   "for n in 0 1 2; do printf 'Node %%d Mem%%s: %%d kB\\n' $n Total 90$n $n Free 5$n > node/node$n/meminfo; "
	   "done;"
	   "for place in '0 0 0 0,2' '1 1 0 1,3' '2 0 0 0,2' '3 1 0 1,3' '4 1 4 4' '6 8 0 6'; do set -- $place;"
	   "  mkdir -p cpu/cpu$1/{topology,node$(($2 %% 2))}; (cd cpu/cpu$1/topology;"
	   "  echo $2 > physical_package_id; echo $3 > core_id; echo $4 > thread_siblings_list); done");
	mount_with("sysfs=$TMP/sys");
	sh("mkdir snapshots/s");
	const char *header =
		perf("report --header-only -I", "$MNT/snapshots/s/perf.data", "tr -s ' ' | sed 's/ Die ID -1,//'");

	assert_has(header, "sockets : 0,2\n# sibling sockets : 1,3-4\n# sibling sockets : 6\n");
	assert_has(header, "threads : 0,2\n# sibling threads : 1,3\n# sibling threads : 4\n# sibling threads : 6\n");
	assert_has(header, "CPU 4: Core ID 4, Socket ID 1\n# CPU 5: Core ID -1, Socket ID -1\n");
	/* perf would refuse the whole feature for a socket's number that is above the count of CPUs. */
	if (!strcmp(sh("uname -m"), "x86_64\n"))
		assert_has(header, "CPU 6: Core ID 0, Socket ID -1\n");
	assert_has(header, "node1 meminfo : total = 901 kB, free = 51 kB\n# node1 cpu list : 1,3-4\n# node2 meminfo");
	assert_has(header, "capabilities: branches=32");
}
