# shellcheck shell=bash
# CPUs that leave and return. The kernel gives no sign of either on an event, and never revives one.

CALL=syscalls:sys_enter_io_cancel

take_offline() {
	set_online "$1" 0
	await field_is "cpu$1/stats" state = offline
}

bring_online() {
	set_online "$1" 1
	await field_is "cpu$1/stats" state = running
}

has_gap() {
	awk -v cpu="$1" 'NR > 1 && $2 == cpu { found = 1 } END { exit !found }' t/gaps
}

test_totals_carry_on_when_a_cpu_returns() {
	mount_tracefs
	control "{$CALL,context-switches},cpu-clock"
	workload cpu=2 calls=100 cpu=1 calls=7
	take_offline 2
	expect_field cpu2/counters "$CALL" -eq 100
	expect_field counters "$CALL" -eq 107
	expect_field cpu1/stats state = running
	bring_online 2
	workload cpu=2 calls=50
	expect_field cpu2/counters "$CALL" -eq 150
	expect_field counters "$CALL" -eq 157
	has_gap 2 || fail "no gap is logged for CPU 2"
}

test_a_targets_totals_carry_on_when_a_cpu_returns() {
	mount_tracefs
	start_waiting workload wait cpu=2 calls=100 cpu=0 wait cpu=2 calls=50
	control "target pid $SUBJECT; $CALL"
	resume_subject
	take_offline 2
	bring_online 2
	resume_subject
	expect_field cpu2/counters "$CALL" -eq 150
}

test_a_tree_is_counted_on_a_cpu_that_was_offline_at_the_attach() {
	mount_tracefs
	take_offline 2
	start_waiting workload forks=1 wait calls=7 cpu=2 calls=50
	control "target tree $SUBJECT; $CALL"
	bring_online 2
	resume_subject
	expect_field counters "$CALL" -eq 57
}

test_a_reader_of_samples_outlives_its_cpus_absence() {
	mount_tracefs
	control "sample $CALL"
	follow cpu2/perf.data got
	workload name=before cpu=2 calls=100
	take_offline 2
	bring_online 2
	workload cpu=2 name=after calls=50
	control stop
	wait "$READER"
	expect samples "$(perf script -i - -F comm <got | uniq -c | xargs)" = '100 before 50 after'
	expect_field cpu2/stats samples -eq 150
}

test_a_reader_of_trace_outlives_its_cpus_absence() {
	mount_with_tracer pt 'aux 64K; intel_pt//u'
	follow cpu3/pt.bin got
	play -c 3 pt 0 100
	take_offline 3
	await size_is got -eq $((100 * 1018))
	bring_online 3
	play -c 3 pt 100 100
	control stop
	wait "$READER"
	play -p pt 0 200 | cmp - got
	has_gap 3 || fail "no gap is logged for CPU 3"
}

test_an_absence_too_short_to_watch_is_still_repaired() {
	mount_with_tracer pt "intel_pt//u,$CALL"
	freeze_daemon
	set_online 1 0
	set_online 1 1
	kill -CONT "$DAEMON"
	timeout 30 play -c 1 pt 0 10
	workload cpu=1 calls=20
	expect_field cpu1/counters "$CALL" -eq 20
	has_gap 1 || fail "no gap is logged for CPU 1"
}

test_a_cpu_that_was_offline_at_mount_joins_in() {
	set_online 2 0
	mount_tracefs
	control "$CALL"
	workload cpu=3 calls=30
	expect_field cpu3/counters "$CALL" -eq 30
	set_online 2 1
	await test -d t/cpu2
	await field_is cpu2/stats state = running
	workload cpu=2 calls=20
	expect_field counters "$CALL" -eq 50
}

test_a_cpu_that_returns_while_stopped_waits_for_start() {
	mount_tracefs
	control "$CALL"
	take_offline 2
	control stop
	set_online 2 1
	await field_is cpu2/stats state = stopped
	workload cpu=2 calls=5
	control start
	workload cpu=2 calls=20
	expect_field cpu2/counters "$CALL" -eq 20
}
