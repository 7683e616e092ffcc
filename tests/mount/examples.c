/* The recipes of tracefs-examples(7), taken from the page and run. */
#include "tests/mount/pt.h"

/* Writes the first script under that heading to $TMP/recipe, after sed's `edits`, with this test's mount for /trace. */
static void extract(const char *heading, const char *edits)
{
	sh("sed -n '/^\\.SS %s$/,/^\\.EE/p' $SOURCE/man/tracefs-examples.7 | sed -e '1,/^\\.EX/d; $d' "
	   "-e 's/\\\\-/-/g; s/\\\\(aq/\\x27/g; s/\\\\(ha/^/g; s/\\\\&//g; s/\\\\e/\\\\/g' "
	   "-e \"s| /trace\\b| $MNT|g; %s\" > $TMP/recipe",
	   heading, edits);
	assert_has(slurp("$TMP/recipe"), "$MNT");
}

/* Starts it in $TMP, where ./job runs that command. `pid` is the service, for the recipes that have one. */
static struct job *start(const char *command, pid_t pid)
{
	put_file("$TMP/job", text("#!/bin/bash\n%s\n", command));
	return job_start("cd $TMP; chmod +x job; pid=%d program=$TOOLS/workload function=probed_function "
			 "bash -euo pipefail recipe",
			 pid);
}

/* A ./job that lets a paused workload take one step, and waits until it has. */
static char *step_command(const struct job *service)
{
	return text("printf . > /proc/%d/fd/0; until grep -c ready %s | grep -qx 2; do sleep 0.01; done", service->pid,
		    service->out);
}

MountTest(examples, counters_in_a_script)
{
	extract("Counters in a script", "");
	long printed = to_number(job_finish(start("exec workload forks=20", 0)));

	assert_number(printed, >=, 20);
	assert_number(printed, ==, count("counters", "page-faults"));
}

MountTest(examples, the_hot_function_and_line)
{
	extract("The hot function and line", "");
	const char *printed = job_finish(start("exec workload hot=50", 0));

	assert_has(printed, "\thot_loop\t");
	assert_has(printed, "workload.c:");
}

MountTest(examples, before_and_after)
{
	extract("Before and after", "");
	put_file("$TMP/printed",
		 job_finish(start("[ -e old.report ] || exec workload hot=80; exec workload cool=80", 0)));
	assert_same(sh("sed -n '1p; $p' $TMP/printed | cut -f 2"), "hot_loop\ncool_loop\n");
}

MountTest(examples, a_flame_graph)
{
	extract("A flame graph", "");
	job_finish(start("exec workload hot=50", 0));
	assert_has(sh("xmllint $TMP/flame.svg"), "hot_loop");
	assert_has(sh("zcat $TMP/profile.pb.gz | tr -d '\\0'"), "hot_loop");
}

MountTest(examples, what_is_hot_now)
{
	/* Other programs share the machine, and may be hotter. */
	extract("What is hot now", "s|clear;|clear; target self;|");
	assert_has(job_finish(start("exec workload hot=50", 0)), "hot_loop");
}

MountTest(examples, who_calls_a_function)
{
	extract("Who calls a function", "s|.function|hot_loop|");
	const char *printed = job_finish(start("exec workload hot=50 cool=50", 0));

	assert_has(printed, ";hot_loop");
	assert_lacks(printed, "cool_loop");
}

MountTest(examples, where_a_program_waits)
{
	extract("Where a program waits", "");
	char **lines = split(job_finish(start("exec $TOOLS/sleeper 4 > /dev/null", 0)), "\n");

	assert_has(text("%s %s %s", lines[0], lines[1], lines[2]), ";long_nap;");
}

/* Runs the recipe, and lets the service take a step once a trigger is armed. */
static char *run_with_trigger(struct job *service)
{
	eventually(!strstr(slurp("control"), "\ntrigger uprobe"));
	struct job *recipe = start("", service->pid);

	eventually(strstr(slurp("control"), "\ntrigger uprobe"));
	/* It reads back before it is in force, but this write waits for the recipe's. */
	control("flush");
	workload_step(service);
	return job_finish(recipe);
}

MountTest(examples, a_flight_recorder)
{
	struct job *service = workload_paused("forks=1 wait hot=50 probes=1 wait cool=50 probes=1 wait");

	extract("A flight recorder", "");
	run_with_trigger(service);
	assert_has(sh("perf script -i $TMP/perf.data -F ip,sym"), "hot_loop");
	assert_has(slurp("$TMP/flame.svg"), "hot_loop");
	sh("mkdir snapshots/trigger-1; rm -f $TMP/perf.data $TMP/flame.svg");
	run_with_trigger(service);
	assert_has(slurp("$TMP/flame.svg"), "cool_loop");
	assert_same(sh("ls snapshots"), "trigger-1\n");
}

MountTest(examples, a_slow_request_and_the_next)
{
	const char *probe = "s|[$]program:[$]function|$TMP/service:request|";

	sh("cp $TOOLS/slow-calls $TMP/service");
	struct job *service = job_start("exec $TMP/service fork wait sleep=20 wait sleep=20 wait sleep=20 wait");

	workload_await(service, 1);
	extract("A slow request", probe);
	assert_has(run_with_trigger(service), "\nrequest\t1\t");
	assert_has(sh("perf script -i $TMP/perf.data -F event"), "uretprobe:");
	extract("The next slow request", probe);
	assert_has(run_with_trigger(service), "\nrequest\t2\t");
	assert_has(run_with_trigger(service), "\nrequest\t3\t");
}

MountTest(examples, sharing_a_capture)
{
	extract("Sharing a capture", "");
	sh("cp $TOOLS/workload $TMP/program");
	job_finish(start("exec ./program hot=50", 0));
	sh("rm $TMP/program");
	/* The second half needs no live mount, so it has no /trace of its own to replace. */
	extract("Opening a shared capture", "s|^tracefs |$TRACEFS |; s|^mkdir|: $MNT; &|");
	assert_has(job_finish(start("", 0)), "hot_loop");
	assert_has(slurp("$TMP/flame.svg"), "hot_loop");
}

MountTest(examples, one_core_into_zstd)
{
	if (!exists("cpu0/pt.bin"))
		skip("this machine has no Intel PT");
	run_alone();
	extract("One core into zstd", "");
	assert_has(job_finish(start("exec workload hot=5", 0)), "complete ");
	assert_number(to_number(sh("zstd -dc $TMP/cpu0.zst | wc -c")), ==, number("cpu0/stats", "aux_bytes"));
}

MountTest(examples, one_core_into_zstd_with_samples)
{
	extract("One core into zstd", "s|intel_pt//u|sample $HIT|; s|pt.bin|perf.data|");
	assert_same(job_finish(start("exec workload calls=500", 0)), "complete 1\n");
	sh("zstd -d $TMP/cpu0.zst");
	assert_calls("$TMP/cpu0", 0, 499);
}

MountTest(examples, one_function_of_one_service)
{
	struct job *service = workload_paused("forks=1 wait probes=25 wait");

	extract("One function of one service", "");
	assert_has(job_finish(start(text("workload probes=3; %s", step_command(service)), service->pid)),
		   ";probed_function 25\n");
}

UnmountedTest(examples, memory_latency_from_recorded_samples)
{
	fetch_public("perf.data.weight_struct", "run.data");
	mount_recording("ro");
	extract("Memory latency", "/control$/d");
	assert_has(job_finish(start("", 0)), "\taddress\n14.43\t1\t249.0\t249\tload\tfill_buffer\t");
}

MountTest(examples, spe_load_latency)
{
	if (!exists("cpu0/spe.bin"))
		skip("this machine has no Arm SPE");
	run_alone();
	extract("SPE load latency", "");
	assert_number(to_number(split(job_finish(start("exec workload hot=200", 0)), " ")[0]), >=, 50);
}

UnmountedTest(examples, spe_load_latency_from_recorded_records)
{
	fetch_public("spe-el2.bin", "records");
	mount_trace("spe pid=10 trace=records");
	extract("SPE load latency", "/control$/d");
	put_file("$TMP/printed", job_finish(start("", 0)));
	assert_agree("awk '{ cycles += $1 } END { print cycles }' $TMP/printed",
		     "perf report -D -i - < <(cat $TMP/run.data) | awk '/ LAT [0-9]+ TOT/ { cycles += $(NF - 1) } END "
		     "{ print cycles }'");
}

MountTest(examples, a_container)
{
	const char *root = sh("awk '$4 ~ /perf_event/ { old = 1 } $3 == \"cgroup2\" { new = $2 } "
			      "END { if (!old) printf new }' /proc/self/mounts");
	const char *group = expand(text("%s/tracefs-example-$RARE_CALL", root));
	struct job *service = workload_paused("wait hot=50 wait");

	if (!*root || (mkdir(group, 0755) && errno != EEXIST))
		skip("no unified cgroup can be made here");
	sh("echo %d > %s/cgroup.procs", service->pid, group);
	extract("A container", "");
	const char *printed = job_finish(start(text("workload cool=50; %s", step_command(service)), service->pid));

	job_finish(service);
	rmdir(group);
	assert_has(printed, "page-faults");
	assert_has(slurp("$TMP/flame.svg"), "hot_loop");
	assert_lacks(slurp("$TMP/flame.svg"), "cool_loop");
}

UnmountedTest(examples, a_fleet)
{
	extract("A fleet", "s|/etc/|$TMP/|; s|=prometheus|=nogroup|; s|mount -t fuse.tracefs|$TRACEFS|");
	mount_by("bash -e $TMP/recipe");
	assert_has(sh("setpriv --reuid nobody --regid nogroup --clear-groups cat metrics.prom"),
		   "tracefs_event_total{set=\"default\",cpu=\"0\",event=\"page-faults\"}");
}
