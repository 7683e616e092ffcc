# shellcheck shell=bash
# A machine with both a PMU and a tracer, as a real server is.

test_the_default_set_profiles_cycles_while_nobody_reads_the_trace() {
	taskset -p 2 "$BASHPID" >/dev/null
	use_driver spe
	mount_tracefs
	start_waiting spin 200000000 1
	control 'aux 64K; backlog 256K; events'
	# Twice what the ring and the backlog hold.
	produce 1 10000
	set_rate 1 4
	resume_subject
	set_rate 1 0
	expect "bytes of trace" "$(field cpu1/stats aux_bytes)" -gt 0
	control flush
	expect_match flame.svg "$(<t/flame.svg)" 'cycles: [1-9][0-9]* samples .*hot_loop'
	# The loop takes 1.6 s, at 99 Hz.
	expect_within "samples in hot_loop" "$(awk '/;hot_loop / { n += $NF } END { print n + 0 }' t/folded)" 158 25
}
