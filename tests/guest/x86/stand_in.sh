# shellcheck shell=bash
# The test PMU itself, judged by stock perf. If these fail, the other results say nothing about the daemon.

test_perf_records_what_the_test_pmu_plays() {
	use_tracer pt
	perf record -q -N -B --no-bpf-event -m 8,16 -e intel_pt//u --per-thread -o perf.data -- play pt 0 200
	perf script -D -i perf.data 2>/dev/null | sed -n 's/.* TSC 0x\([0-9a-f]\{1,4\}\)$/\1/p' >recorded
	printf '%x\n' {0..199} >expected
	expect_same_lines expected recorded
}

test_perf_decodes_its_own_recording_to_the_stepped_branches() {
	use_tracer pt
	step_subject
	perf record -q -N -B --no-bpf-event -e intel_pt//u -o perf.data -- pt-subject cpu=1 "play=$TRUTH/trace.pt"
	expect_stepped_branches perf.data
	note "$(wc -l <"$TRUTH/instructions") instructions, $(wc -l <expected) branches, $(wc -c <"$TRUTH/trace.pt") bytes"
}
