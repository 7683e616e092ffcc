# shellcheck shell=bash
# Each way in which a real driver can be left stopped, or a stop be miscounted. life.sh mixes them at random.

# expect_resumption CPU: a reader comes to a jammed tracer. The work that follows laps the ring, because an event with a
# disable pending dies only at its next wake-up.
expect_resumption() {
	follow "cpu$1/$TRACE_FILE" got
	produce_paced "$1" 20000
	control stop
	wait "$READER"
	expect_newest_unit got "$1"
	expect_jumps_in_gaps got "$1"
	expect_field "cpu$1/stats" complete -eq 0
	expect_field "cpu$1/stats" aux_truncated -gt 0
}

# jam VARIANT CPU [COMMANDS]
jam() {
	use_driver "$1"
	mount_tracefs
	control "cpus $2; ring 256K; aux 64K; backlog 256K; ${3:-} $TRACER//u"
	await is_jammed "$2"
}

# With one output region the driver fills the ring to its very last byte, and then stops without a record.
test_a_ring_that_filled_without_a_record_is_noticed() {
	mount_with_tracer pt-broadwell 'cpus 1; aux 64K; intel_pt//u'
	freeze_daemon
	produce 1 10000
	kill -CONT "$DAEMON"
	await field_is cpu1/stats aux_head -eq 65536
	expect_resumption 1
}

test_pt_survives_a_flush_on_a_full_ring() {
	jam pt 1
	control flush
	expect_resumption 1
}

test_pt_survives_a_snapshot_on_a_full_ring() {
	jam pt 1
	mkdir t/snapshots/s
	rmdir t/snapshots/s
	expect_resumption 1
}

test_spe_survives_a_flush_on_a_full_ring() {
	jam spe 1
	control flush
	expect_resumption 1
}

is_daemon_straced() {
	! grep -q '^TracerPid:.0$' "/proc/$DAEMON"/task/*/status
}

# The driver places its stop mark while the ring is nearly full, and reaches it after the daemon has emptied the ring.
# On CPU 0 it then reports a stop and carries on, so turning it off and on again makes a hole of its own. Slowing the
# daemon's ioctls ensures that some work falls into that hole.
test_a_restart_of_a_tracer_that_had_carried_on_is_listed() {
	local strace
	mount_with_tracer pt 'cpus 0; aux 64K; intel_pt//u'
	freeze_daemon
	until model_is 0 bytes -gt 50000; do
		produce 0 100
	done
	kill -CONT "$DAEMON"
	await field_is cpu0/stats aux_tail -ge 49152
	strace -f -qq -o /dev/null -e trace=ioctl -e inject=ioctl:delay_exit=100ms -p "$DAEMON" &
	strace=$!
	await is_daemon_straced
	set_rate 0 2
	await field_is cpu0/stats aux_restarts -gt 0
	set_rate 0 0
	kill "$strace"
	wait "$strace" || true
	expect_resumption 0
}

# On CPU 0 the kernel tries to start a target's event each time that it runs, and reports the stop again.
test_one_stop_is_counted_once() {
	local shell=$BASHPID stops
	taskset -pc 0 "$shell"
	jam pt 0 "inherit off; target tid $shell;"
	stops=$(field cpu0/stats aux_truncated)
	for _ in {1..20}; do
		produce 0 10
		nap 0.01
	done
	expect_field cpu0/stats aux_truncated -eq "$stops"
	expect_resumption 0
	expect_field cpu0/stats aux_truncated -eq "$(grep -c aux_truncated t/gaps)"
}

# The driver stops for good when the hardware reports lost data, though an overwriting ring is never full.
test_a_flight_recorder_goes_on_after_lost_data() {
	mount_with_tracer spe-cutting 'mode overwrite; cpus 1; aux 128K; arm_spe//u'
	produce_paced 1 2000
	control stop
	expect_field cpu1/stats aux_truncated -eq 1
	expect_newest_unit t/cpu1/spe.bin 1
}

# The driver rounds its room down to pages. If the thread is scheduled in while the head is in the last free region, and
# further into its page than the tail is, the stop mark lands behind the head and the hardware runs over unread trace.
test_unread_trace_is_not_overwritten_when_a_thread_returns_to_a_nearly_full_ring() {
	local shell=$BASHPID
	taskset -pc 1 "$shell"
	mount_with_tracer pt "cpus 1; aux 64K; inherit off; target tid $shell; intel_pt//u"
	produce 1 100
	control flush
	await field_is cpu1/stats aux_bytes -gt 1000
	freeze_daemon
	produce 1 5100
	nap 0.05
	produce 1 2000
	kill -CONT "$DAEMON"
	expect_resumption 1
}
