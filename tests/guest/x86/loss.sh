# shellcheck shell=bash
# Trace that is lost is counted, and tracing carries on.

# Plays as hardware would, and appends what the ring took to "expected". Succeeds once the backlog is full, and the
# tracer stands still on a ring that is mostly so.
is_jammed() {
	local taken
	taken=$(play -l -c "$1" pt 0 1000)
	head -c "$taken" source >>expected
	((taken == 0 && $(field "cpu$1/stats" aux_head) - $(field "cpu$1/stats" aux_tail) > 32768)) &&
		field_is "cpu$1/stats" backlog_bytes -gt 128000
}

expect_recovery_from_stalls() {
	local cpu=$1 truncated=0
	mount_with_tracer pt 'aux 64K; backlog 256K; intel_pt//u'
	play -p pt 0 1000 >source
	follow "cpu$cpu/pt.bin" got
	for _ in 1 2; do
		kill -STOP "$READER"
		await is_jammed "$cpu"
		await field_is "cpu$cpu/stats" aux_truncated -gt "$truncated"
		truncated=$(field "cpu$cpu/stats" aux_truncated)
		expect_field "cpu$cpu/stats" complete -eq 0
		expect_match gaps "$(<"t/cpu$cpu/gaps")" "[[:space:]]$(stat -c %s expected)[[:space:]]+-"
		kill -CONT "$READER"
		play -c "$cpu" pt 0 1000
		cat source >>expected
	done
	control stop
	wait "$READER"
	cmp expected got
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
	play -p pt 0 1000 >source
	await is_jammed 2
	control stop
	cmp expected t/cpu2/pt.bin
}

test_tracing_resumes_after_the_daemon_was_held_up() {
	local taken
	mount_with_tracer pt 'aux 64K; intel_pt//u'
	freeze_daemon
	taken=$(play -l -c 0 pt 0 100)
	kill -CONT "$DAEMON"
	expect "bytes that fit" "$taken" -eq 65535
	play -c 0 pt 100 100
	control stop
	cat <(play -p pt 0 100 | head -c "$taken") <(play -p pt 100 100) | cmp - t/cpu0/pt.bin
	expect_field cpu0/stats aux_truncated -eq 1
}

test_holes_inside_pt_are_counted_as_partial() {
	mount_with_tracer pt 'intel_pt//u'
	flag_next_write partial
	play -c 1 pt 0 3
	control stop
	expect_field cpu1/stats aux_partial -eq 1
	expect_field cpu1/stats aux_truncated -eq 0
	expect_field cpu1/stats complete -eq 0
	play -p pt 0 3 | cmp - t/cpu1/pt.bin
}
