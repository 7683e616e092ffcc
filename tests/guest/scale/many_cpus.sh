# shellcheck shell=bash
# 64 CPUs, shared among several drain loops.

HIT=syscalls:sys_enter_io_cancel

# expect_exact_samples OPTIONS LOOPS: CPU N makes N + 1 calls, so that no CPU's figures can pass for another's.
expect_exact_samples() {
	local cpu steps=()
	expect CPUs "$(nproc)" -eq 64
	mount_tracefs "memory=256M,$1"
	control "sample $HIT"
	expect "drain loops" "$(cat "/proc/$DAEMON"/task/*/comm | grep -c drain)" -eq "$2"
	follow perf.data stream
	for cpu in {0..63}; do
		steps+=("cpu=$cpu" "calls=$((cpu + 1))")
		echo "$((cpu + 1)) workload $cpu"
	done >expected
	workload "${steps[@]}"
	control stop
	wait "$READER"
	perf script -i - -F comm,cpu <stream | uniq -c | awk '{ print $1, $2, substr($3, 2) + 0 }' >decoded
	expect_same_lines expected decoded
	for cpu in {0..63}; do
		expect_field "cpu$cpu/counters" "$HIT" -eq $((cpu + 1))
	done
	expect_field counters "$HIT" -eq $((64 * 65 / 2))
	expect_field stats complete -eq 1
	expect_field status memory_bytes -le $((256 << 20))
	note "rings of $(($(field cpu0/stats data_size) >> 10)) KiB"
}

test_every_cpus_samples_reach_one_stream_in_order() {
	expect_exact_samples engine=io_uring 2
}

test_the_same_holds_on_eight_epoll_loops() {
	expect_exact_samples engine=epoll,loops=8 8
}

test_each_cpus_trace_reaches_its_own_file() {
	local cpu
	mount_with_tracer pt 'aux 64K; intel_pt//u' memory=256M,loops=4
	for cpu in 0 15 16 31 32 47 48 63; do
		play -c "$cpu" pt "$cpu" 200
	done
	control stop
	for cpu in 0 15 16 31 32 47 48 63; do
		play -p pt "$cpu" 200 | cmp - "t/cpu$cpu/pt.bin"
	done
	cmp t/cpu1/pt.bin /dev/null
	expect_field stats complete -eq 1
}
