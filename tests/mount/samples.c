/* The table `samples`, judged by perf script and by what the workload is known to do. */
#include "tests/mount/samples.h"

#define BUSY " workload hot=40 forks=2 exec threads=2 cool=20"

/* Both tools' rows as: time tid event period ip symbol dso. */
#define PERF_ROWS                                                                                                      \
	"perf script -i $TMP/run.data --ns -G -F time,tid,event,period,ip,sym,dso | "                                  \
	"awk '{ gsub(/[.:]/, \"\", $2); sub(/^0+/, \"\", $2); sub(/:$/, \"\", $4); gsub(/[()]/, \"\", $7); "           \
	"print $2, $1, $4, $3, \"0x\" $5, $6, $7 }' | sed 's/\\[unknown\\]/-/g'"
#define OUR_ROWS "tail -n +2 samples | cut -f 1,4,6-10 | tr '\\t' ' '"

/* And their stacks, with ? for each frame that has no name. */
#define PERF_STACKS                                                                                                    \
	"perf script -i $TMP/run.data --no-inline -F ip,sym | "                                                        \
	"awk -v RS= -F '\\n' '{ s = \"\"; for (i = 1; i <= NF; i++) { split($i, word, \" \"); "                        \
	"s = word[2] (i > 1 ? \";\" : \"\") s } print s }' | sed 's/\\[unknown\\]/?/g'"
#define OUR_STACKS "tail -n +2 samples | cut -f 11 | sed 's/0x[0-9a-f]*/?/g'"
/*
 * In the middle of an exec, perf names the caller from the program that is gone. And where a call is the last
 * instruction under its symbol, as are calls to do_exit and the one in the loader's _start, it gives the next symbol.
 */
#define WHERE_PERF_IS_RIGHT " | grep -vE 'execve|exit' | sed 's/_dl_start_user;/_start;/'"

static void assert_no_difference(const char *theirs, const char *ours)
{
	/* perf 6.1, as Debian builds it, leaves PLT entries without their names. It also shows symbol versions. */
	const char *unnamed_plt = "sed 's/[^ ;]*@plt/@plt/g'";

	sh("%s | sed -E 's/@+[A-Z][A-Z0-9_.]*//g' | %s | sort > $TMP/theirs; %s | %s | sort > $TMP/ours", theirs,
	   unnamed_plt, ours, unnamed_plt);
	assert_same(sh("diff $TMP/theirs $TMP/ours || true"), "");
	assert_number(occurrences(slurp("$TMP/ours"), "\n"), >=, 20);
}

static void assert_rows_match_perf(const char *arguments)
{
	record(arguments);
	mount_recording("ro");
	assert_no_difference(PERF_ROWS, OUR_ROWS);
}

UnmountedTest(samples, match_perf_with_frame_pointer_stacks)
{
	assert_rows_match_perf("-e cpu-clock -g" BUSY);
	assert_no_difference(PERF_STACKS WHERE_PERF_IS_RIGHT, OUR_STACKS WHERE_PERF_IS_RIGHT);
	assert_has(sample_columns("11"), "main;walk_steps;hot_loop\n");
}

UnmountedTest(samples, match_perf_with_dwarf_stacks)
{
	assert_rows_match_perf("-e $HIT --call-graph dwarf,16384 workload calls=10 threads=2 calls=10");
	assert_no_difference(PERF_STACKS, OUR_STACKS);
	assert_number(occurrences(sample_columns("11"), "walk_steps;make_calls;syscall"), ==, 30);
	assert_number(occurrences(sample_columns("11"), "_start;"), ==, 10);
}

UnmountedTest(samples, match_perf_when_compressed)
{
	assert_rows_match_perf("-e cpu-clock -z" BUSY);
}

UnmountedTest(samples, match_perf_in_its_pipe_format)
{
	assert_rows_match_perf("-e cpu-clock -o -" BUSY " > run.data");
}

UnmountedTest(samples, match_perf_per_thread)
{
	assert_rows_match_perf("-e cpu-clock -T --per-thread workload hot=40");
}

UnmountedTest(samples, match_perf_for_groups)
{
	assert_rows_match_perf("-e '{cpu-clock,page-faults}'" BUSY);
	assert_rows_match_perf("-e '{cpu-clock,page-faults}:S' workload cpu=0 hot=40");
	assert_has(sample_columns("6"), "page-faults");
}

UnmountedTest(samples, show_the_tracepoint_fields_that_perf_does)
{
	assert_rows_match_perf("-e $HIT,sched:sched_process_exec,task:task_rename,syscalls:sys_enter_execve "
			       "workload name='a b' exec calls=30");
	assert_same(sh("cut -f 12 samples | grep -o 'filename=/.* old_pid.*'"),
		    sh("perf script -i $TMP/run.data -F trace | grep -o 'filename=/.* old_pid.*'"));
	assert_has(sample_columns("12"), "oldcomm=workload newcomm=a\\x20b ");
	assert_has(sample_columns("12"), " argv=0x");
}

MountTest(samples, list_each_live_hit_in_order_with_its_fields)
{
	control("sample $HIT");
	struct job *reader = reader_start("cat", "samples");

	workload("cpu=0 calls=300 cpu=1 calls=200");
	control("stop");
	assert_same(job_finish(reader), slurp("samples"));
	assert_same(sh("grep -oP \" $FIELD=\\K\\w+\" samples | xargs printf '%%d\\n'"), sh("seq 0 499"));
	assert_same(sh("tail -n +2 cpu1/samples | cut -f 2,5-7,11 | uniq -c | xargs"), "200 1 workload $HIT 1 -\n");
}

MountTest(samples, have_live_stacks_of_either_kind)
{
	control("stack dwarf,16384; sample $HIT");
	workload("forks=2 exec calls=5");
	control("stop");
	assert_number(occurrences(sample_columns("11"), ";main;walk_steps;make_calls;syscall"), ==, 10);

	struct job *target = workload_paused("wait hot=50");

	control("stack fp; target pid %d; sample cpu-clock; start", target->pid);
	job_finish(target);
	assert_has(sample_columns("11"), "main;walk_steps;hot_loop\n");
}

MountTest(samples, are_the_same_in_a_snapshot_and_in_its_copy)
{
	control("stack fp; sample $HIT,$EXIT");
	workload("calls=20 forks=2 exec name=child calls=20");
	sh("mkdir snapshots/kept; cp snapshots/kept/perf.data $TMP/run.data");
	const char *frozen = slurp("snapshots/kept/samples");

	assert_number(occurrences(frozen, "\tchild\t"), ==, 80);
	mount_recording("ro");
	assert_same(slurp("samples"), frozen);
}

MountTest(samples, say_how_many_were_lost)
{
	control("ring 4K; backlog 64K; sample $HIT");
	workload("cpu=0 calls=100000");
	control("stop");
	assert_number(number("stats", "lost_records"), >, 0);
	assert_same(sh("awk '/^# lost/ { n += $3 } /^[0-9]/ { n++ } END { print n }' samples"), "100000\n");
}

MountTest(samples, keep_odd_names_inside_their_fields)
{
	sh("objcopy --redefine-sym $'make_calls=-a;b\\tc' \"$TOOLS/workload\" $TMP/$'x\\ty\\xff'");
	control("stack dwarf,16384; sample $HIT");
	sh("$TMP/x* name=$'=\\t\\n\\\\\\xc3' calls=1");
	control("stop");
	assert_same(sample_columns("5"), "\\x3d\\x09\\x0a\\x5c\\xc3\n");
	assert_has(sample_columns("11"), ";walk_steps;\\x2da\\x3bb\\x09c;syscall");
	assert_has(slurp("dsos"), "\n$TMP/x\\x09y\\xff\t");
}

UnmountedTest(samples, survive_a_broken_tracepoint_format)
{
	static const char *const edits[] = {
		"s/offset:16;/offset:99;/",
		"s/field:int __syscall_nr/field:[[[ __syscall_nr/",
		"s/field:int __syscall_nr/field:__data_loc x[] y/",
		"s/REC->/1%0+(/",
	};

	record("-e $HIT workload calls=3");
	sh("mv $TMP/run.data $TMP/whole.data");
	for (size_t i = 0; i < sizeof(edits) / sizeof(*edits); i++) {
		sh("cd $TMP; sed '%s' whole.data > new.data; mv new.data run.data; ! cmp -s whole.data run.data",
		   edits[i]);
		mount_recording("ro");
		assert_number(occurrences(sample_columns("6"), expand("$HIT\n")), ==, 3);
	}
}
