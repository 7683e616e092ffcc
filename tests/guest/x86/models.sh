# shellcheck shell=bash
# The models themselves, judged by stock perf. If these fail, the other results say nothing about the daemon.

test_perf_records_what_the_model_plays() {
	use_driver pt
	perf record -q -N -B --no-bpf-event -m 8,16 -e intel_pt//u --per-thread -o perf.data -- play pt 0 200
	perf script -D -i perf.data 2>/dev/null | sed -n 's/.* TSC 0x\([0-9a-f]\{1,4\}\)$/\1/p' >recorded
	printf '%x\n' {0..199} >expected
	expect_same_lines expected recorded
}

test_perf_decodes_its_own_recording_to_the_stepped_branches() {
	use_driver pt
	step_subject
	perf record -q -N -B --no-bpf-event -e intel_pt//u -o perf.data -- pt-subject cpu=1 "play=$TRUTH/trace.pt"
	expect_stepped_branches perf.data
	note "$(wc -l <"$TRUTH/instructions") instructions, $(wc -l <expected) branches, $(wc -c <"$TRUTH/trace.pt") bytes"
}

test_a_timer_produces_units_until_it_is_stopped() {
	mount_with_tracer spe 'cpus 2; arm_spe//u'
	tracer_is_on 2
	tracer_is_off 1
	set_rate 2 1
	await model_is 2 offered -ge 100
	set_rate 2 0
	control stop
	tracer_is_off 2
	expect_unbroken t/cpu2/spe.bin 2 "$(model 2 offered)"
}
