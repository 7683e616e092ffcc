/* timeline.json, and the summaries of hardware trace. jq fails on whatever is not JSON. */
#include "tests/mount/pt.h"

static char *events(const char *filter)
{
	return sh("jq -r '.traceEvents | %s' < timeline.json", filter);
}

#define count_events(condition) to_number(events(text("map(select(%s)) | length", condition)))

MountTest(summaries, the_timeline_has_each_sample_on_its_thread_and_at_its_time)
{
	assert_number(count_events(".ph != \"M\""), ==, 0);
	control("sample $HIT");
	workload("threads=2 calls=20");
	control("stop");
	assert_agree("jq -r '.traceEvents[] | select(.ph == \"i\" and .tid > 0) | \"\\(.tid) \\(.ts | floor)\"' "
		     "< timeline.json | sort",
		     "perf script -i - -F tid,time < perf.data | tr -d .: | awk '{ print $1, $2 }' | sort");
}

UnmountedTest(summaries, the_timeline_has_a_slice_from_each_switch_in_to_the_next_switch_out)
{
	record("--switch-events -e $HIT workload rate=100 calls=10");
	mount_recording("ro");
	assert_agree("jq '.traceEvents[] | select(.cat == \"switch\") | .dur * 1000 | round' < timeline.json",
		     "perf script -i $TMP/run.data --ns --show-switch-events -F time | tr -d .: | "
		     "while read -r time _ way _; do case $way in IN) since=$time ;; "
		     "OUT) [ -z \"$since\" ] || echo $((10#$time - 10#$since)) ;; esac; done");
}

MountTest(summaries, a_live_timeline_has_context_switches_when_an_event_asks_for_them)
{
	struct job *job = workload_paused("wait rate=100 calls=10");

	control("target pid %d; sample $HIT/switch-events/", job->pid);
	job_finish(job);
	control("stop");
	assert_same(events("map(select(.cat == \"sample\")) | length"), "10\n");
	assert_same(events(text("map(select(.cat == \"switch\") | .pid) | unique == [%d]", job->pid)), "true\n");
}

MountTest(summaries, the_timeline_has_interval_counters_as_tracks)
{
	control("interval 10ms; $HIT");
	workload("rate=1000 calls=50");
	control("stop");
	assert_same(events("map(select(.ph == \"C\") | .args[]) | add"), "50\n");
}

MountTest(summaries, a_counter_is_drawn_over_the_interval_that_it_measures)
{
	control("interval 1000s; sample $HIT");
	workload("cpu=0 calls=5");
	control("stop");
	assert_same(events("map(select(.cat == \"sample\" or (.ph == \"C\" and (.name | endswith(\"cpu0\"))))) | "
			   "sort_by(.ts) | map(.args.delta // \"hit\") | join(\" \")"),
		    "5 hit hit hit hit hit 0\n");
}

MountTest(summaries, a_sample_in_the_timeline_has_its_stack_and_fields)
{
	control("stack fp; sample $HIT");
	workload("calls=3");
	control("stop");
	assert_agree("jq -r '.traceEvents[] | select(.cat == \"sample\").args | [.stack, (.fields | to_entries | "
		     "map(.key + \"=\" + .value) | join(\" \"))] | join(\"\\t\")' < timeline.json",
		     "sed 1d samples | cut -f 11,12");
}

MountTest(summaries, timed_calls_and_waits_are_slices_of_their_true_thread)
{
	struct job *job = workload_paused("wait rate=100 calls=5");

	control("target pid %d; sample off-cpu; time syscalls:clock_nanosleep", job->pid);
	job_finish(job);
	control("stop");
	assert_same(events("map(select(.cat == \"timed\").dur * 1000 | round) | add"),
		    text("%s\n", cell("durations", "syscalls:clock_nanosleep", "total_ns")));
	assert_number(count_events(".ph == \"b\" and .name == \"off-cpu\""), >, 0);
	assert_number(count_events(".cat == \"switch\" and .dur > 0"), >, 0);
	assert_same(events("map(.tid) | unique | @sh"), text("0 %d\n", job->pid));
}

MountTest(summaries, the_timeline_marks_gaps)
{
	control("ring 64K; backlog 256K; sample $HIT");
	workload("cpu=0 calls=50000");
	control("stop");
	assert_number(count_events(".cat == \"gap\" and .args.cause == \"lost_records\""), ==,
		      occurrences(slurp("gaps"), "lost_records"));
	assert_has(slurp("timeline.json"), text("lost %ld records", number("stats", "lost_records")));
}

MountTest(summaries, any_process_name_stays_text_in_the_timeline)
{
	control("sample $HIT");
	workload("name='<b>\"a&;b' calls=1");
	workload("name=$'a\\t\\n\\xff' calls=1");
	control("stop");
	sh("iconv -f UTF-8 -t UTF-8 < timeline.json");
	assert_same(events("map(select(.name == \"thread_name\" and .tid > 0) | .args.name) | unique[]"),
		    "<b>\"a&;b\na\\x09\\x0a\\xff\n");
}

UnmountedTest(summaries, calls_become_nested_slices_and_stacks)
{
	step_programs();
	mount_trace("pt pid=10 maps=$TMP/a/maps trace=a/trace.pt");
	assert_same(events("map(if .ph == \"B\" then .name + \"(\" elif .ph == \"E\" then \")\" else \"\" end) | add"),
		    "down(down(leaf()))leaf()\n");
	assert_same(events("map(select(.ph == \"B\" or .ph == \"E\").ts) | . == sort"), "true\n");
	assert_same(events("map(select(.ph == \"E\") | .cat + \":\" + .name) | join(\" \")"),
		    "call:leaf call:down call:down call:leaf\n");
	assert_has(slurp("folded"), ";down;down;leaf ");
	assert_has(sh("xmllint - < flame.svg"), "data-name=\"leaf\"");
}

UnmountedTest(summaries, spe_records_become_stacks)
{
	fetch_public("spe-el2.bin", "records");
	mount_trace("spe pid=10 trace=records trace=records");
	assert_agree("awk '{ n += $NF } END { print n }' folded", "tail -n +2 spe | grep -vc '^#'");
}
