# shellcheck shell=bash
# Stock perf decodes the daemon's Intel PT to exactly the branches that were single-stepped.

# Leaves in PLAY the step that makes the subject play its path once.
prepare() {
	step_subject
	PLAY=play=$TRUTH/trace.pt
	use_driver pt
	mount_tracefs
}

# play_repeatedly CPU TIMES
play_repeatedly() {
	local steps=()
	while ((${#steps[@]} < $2)); do
		steps+=("$PLAY")
	done
	pt-subject "cpu=$1" "${steps[@]}"
}

test_a_live_stream_decodes_across_wraps() {
	prepare
	control 'aux 16K; intel_pt//u'
	follow perf.data live decode_branches -
	play_repeatedly 3 20
	control stop
	wait "$READER"
	stepped_branches 20 >expected
	expect_same_lines expected live
	expect_field cpu3/stats aux_bytes -gt 16384
	note "$(wc -l <live) branches"
}

test_one_cpus_stream_decodes_a_process_that_started_on_another() {
	prepare
	control 'cpus 3; intel_pt//u'
	taskset -c 0 pt-subject cpu=3 "$PLAY"
	control stop
	expect_stepped_branches - <t/cpu3/perf.data
}

test_every_instruction_decodes() {
	prepare
	control 'intel_pt//u'
	play_repeatedly 1 1
	control stop
	perf script -i - --itrace=i1ie -F ip <t/perf.data | tr -d ' ' >decoded
	expect_same_lines "$TRUTH/instructions" decoded
}

test_attaching_to_a_running_process_finds_its_libraries_and_vdso() {
	prepare
	start_subject wait cpu=1 "$PLAY" cpu=2 "$PLAY"
	control "target pid $SUBJECT; intel_pt//u"
	resume_subject
	control stop
	expect_stepped_branches - 2 <t/perf.data
	perf script -i - --itrace=b -F comm,ip,sym,dso <t/perf.data >named
	grep -q 'pt-subject .* compare_numbers' named
	grep -q 'libc\.so' named
	grep -q '\[vdso\]' named
}

test_a_trees_present_child_is_traced_and_named() {
	prepare
	start_waiting sh -c "setarch -R pt-subject wait cpu=1 $PLAY; true"
	control "target tree $SUBJECT; intel_pt//u"
	resume_subject
	control stop
	expect_stepped_branches - <t/perf.data
	grep -q compare_numbers t/report
}

test_a_process_that_began_while_tracing_was_stopped_decodes() {
	prepare
	control 'intel_pt//u; stop'
	start_subject cpu=2 wait "$PLAY"
	control start
	resume_subject
	control stop
	expect_stepped_branches - <t/perf.data
}

test_two_captures_in_a_row_each_decode_alone() {
	prepare
	control 'intel_pt//u'
	follow perf.data first
	play_repeatedly 1 1
	control 'intel_pt//u'
	play_repeatedly 1 2
	control stop
	wait "$READER"
	expect_stepped_branches - 1 < <(cat first)
	expect_stepped_branches - 2 <t/perf.data
}

test_a_snapshot_decodes_while_streaming_goes_on() {
	prepare
	control 'intel_pt//u'
	play_repeatedly 2 2
	mkdir t/snapshots/early
	play_repeatedly 2 1
	control stop
	expect_stepped_branches t/snapshots/early/perf.data 2
	expect_stepped_branches - 3 <t/perf.data
}

test_a_flight_recorder_that_has_not_wrapped_decodes_whole() {
	prepare
	control 'mode overwrite; aux 64K; intel_pt//u'
	play_repeatedly 1 3
	mkdir t/snapshots/all
	control clear
	cp -r t/snapshots/all copy
	expect_stepped_branches copy/perf.data 3
}

test_a_flight_recorder_that_has_wrapped_decodes_to_exactly_the_tail() {
	local oldest
	prepare
	control 'mode overwrite; aux 8K; intel_pt//u'
	play_repeatedly 1 10
	oldest=$((10 * $(stat -c %s "$TRUTH/trace.pt") - 8192))
	mkdir t/snapshots/tail
	expect_stepped_branches t/snapshots/tail/perf.data 10 "$oldest"
	note "the last $(wc -l <decoded) branches"
	control stop
	expect_stepped_branches - 10 "$oldest" <t/perf.data
}

branch_times() {
	perf script -i "t/snapshots/$1/perf.data" --itrace=be --ns -F cpu,time,tid
}

test_old_trace_keeps_its_times_after_a_thread_has_moved() {
	prepare
	control 'mode overwrite; aux 64K; intel_pt//u'
	start_subject cpu=2 "$PLAY" wait cpu=1 "$PLAY" wait
	mkdir t/snapshots/before
	resume_subject
	mkdir t/snapshots/after
	expect_stepped_branches t/snapshots/after/perf.data 2
	branch_times before >early
	branch_times after >late
	expect "threads and CPUs, in order" "$(awk '{ print $1, $2 }' late | uniq | xargs)" = \
		"$SUBJECT [002] $SUBJECT [001]"
	grep -F '[002]' late >old
	expect_same_lines early old
}

test_a_probe_triggers_a_snapshot_of_what_led_up_to_it() {
	local probe=uprobe:/run/payload/bin/pt-subject:walk
	prepare
	start_subject wait cpu=3 "$PLAY" walk wait
	control "mode overwrite; target pid $SUBJECT; intel_pt//u"
	control "add $probe; trigger $probe snapshot"
	resume_subject
	await test -d t/snapshots/trigger-1
	expect_stepped_branches t/snapshots/trigger-1/perf.data
	expect_match "the call trace" "$(perf script -i t/snapshots/trigger-1/perf.data --call-trace)" compare_numbers
}

test_each_spooled_file_decodes_alone() {
	local file
	step_subject
	mkdir spool
	mount_with_tracer pt 'spool run; intel_pt//u' "spool=$PWD/spool"
	start_subject cpu=2 wait "play=$TRUTH/trace.pt" wait "play=$TRUTH/trace.pt"
	resume_subject
	# The second file begins long after the subject has mapped its code.
	control stop
	control start
	resume_subject
	control stop
	unmount_tracefs
	expect files "$(echo spool/*)" = 'spool/run.0001.data spool/run.0002.data'
	for file in spool/*; do
		expect_stepped_branches "$file"
	done
}
