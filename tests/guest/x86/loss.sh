# shellcheck shell=bash
# Trace that is lost is counted, and tracing carries on.

expect_recovery_from_stalls() {
	local cpu=$1 stalls
	mount_with_tracer pt 'aux 64K; backlog 256K; intel_pt//u'
	follow "cpu$cpu/pt.bin" got
	for stalls in 1 2; do
		kill -STOP "$READER"
		await is_jammed "$cpu"
		await field_is "cpu$cpu/stats" aux_truncated -ge "$stalls"
		expect_field "cpu$cpu/stats" complete -eq 0
		kill -CONT "$READER"
		produce_paced "$cpu" 50000
	done
	control stop
	wait "$READER"
	expect_newest_unit got "$cpu"
	expect_jumps_in_gaps got "$cpu"
	expect_every_written_unit got "$cpu"
	expect_field "cpu$cpu/stats" aux_restarts -ge 2
	expect_field cpu1/stats complete -eq 1
}

test_tracing_resumes_after_a_stalled_reader() {
	expect_recovery_from_stalls 3
}

# The kernel fails to disable a truncated event on CPU 0, so enabling it does nothing there.
test_tracing_resumes_after_a_stalled_reader_on_cpu_0() {
	expect_recovery_from_stalls 0
}

test_stop_empties_a_full_ring_though_the_backlog_is_full() {
	mount_with_tracer pt 'aux 64K; backlog 256K; intel_pt//u'
	await is_jammed 2
	control stop
	expect_every_written_unit t/cpu2/pt.bin 2
}

test_tracing_resumes_after_the_daemon_was_held_up() {
	mount_with_tracer pt 'aux 64K; intel_pt//u'
	freeze_daemon
	produce 0 10000
	tracer_is_off 0
	kill -CONT "$DAEMON"
	produce_paced 0 10000
	control stop
	expect_newest_unit t/cpu0/pt.bin 0
	expect_jumps_in_gaps t/cpu0/pt.bin 0
	expect jumps "$(grep -c '^jump ' scanned)" -eq 1
	expect_field cpu0/stats aux_truncated -eq 1
	# Many tests rely on the comparison with gaps, so it must be able to fail.
	awk '{ $4 += 100; print }' t/gaps >shifted
	! (expect_jumps_in_gaps t/cpu0/pt.bin 0 shifted) 2>/dev/null || fail "a row at the wrong offset was accepted"
}

test_holes_inside_pt_are_counted_as_partial() {
	mount_with_tracer pt 'intel_pt//u'
	play -c 1 pt 0 3
	cause 1 vmx
	control stop
	expect_field cpu1/stats aux_partial -eq 1
	expect_field cpu1/stats aux_truncated -eq 0
	expect_field cpu1/stats complete -eq 0
	play -p pt 0 3 | cmp - t/cpu1/pt.bin
}

test_a_copy_tells_the_losses_of_its_trace() {
	local source
	mount_with_tracer pt 'aux 64K; backlog 256K; intel_pt//u'
	await is_jammed 2
	await field_is cpu2/stats aux_truncated -ge 1
	mkdir t/snapshots/s copy
	control stop
	for source in t/snapshots/s t; do
		cat "$source/perf.data" >copied.data
		tracefs copied.data copy
		cut -f 2,3,5,6 "$source/gaps" | sort -u >expected
		cut -f 2,3,5,6 copy/gaps | sort -u >got
		expect_same_lines expected got
		grep -qx 'complete 0' copy/stats
		fusermount3 -u copy
		# perf reads the pipe format rightly only from a pipe.
		if [[ $source == t ]]; then
			perf script -D -i - < <(cat copied.data) >dump
		else
			perf script -D -i copied.data >dump
		fi
		grep -q 'PERF_RECORD_AUX .*\[T' dump
	done
}
