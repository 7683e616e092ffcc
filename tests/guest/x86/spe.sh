# shellcheck shell=bash
# Arm SPE. perf decodes it on any architecture, and the daemon knows a tracer by its name in sysfs.

# decode_loads INPUT: a line for each record, with its program, data address, latency and function
decode_loads() {
	perf script -i "$1" --itrace=Me -F comm,addr,weight,ip,sym | awk '{ print $1, $2, $(NF - 2), $NF }'
}

# expect_loads INPUT FIRST END
expect_loads() {
	decode_loads "$1" | grep -v "^${STUMP:-$}" >decoded
	awk -v n="$2" -v end="$3" \
		'BEGIN { for (; n < end; n++) printf "play %x %d spe_load\n", 65536 + 8 * n, 10 + n % 1000 }' >expected
	expect_same_lines expected decoded
}

test_known_records_decode_live_and_from_a_snapshot() {
	mount_with_tracer spe 'aux 16K; arm_spe//'
	play -c 1 spe-live 0 1000
	play -c 3 spe-live 1000 1000
	mkdir t/snapshots/s
	control stop
	expect_loads - 0 2000 <t/perf.data
	expect_loads t/snapshots/s/perf.data 0 2000
}

test_a_wrapped_flight_recorder_decodes_to_exactly_the_tail() {
	local kept
	mount_with_tracer spe 'mode overwrite; aux 16K; arm_spe//'
	play -c 2 spe-live 0 1000
	mkdir t/snapshots/s
	kept=$(($(stat -c %s t/snapshots/s/cpu2/spe.bin) / 64))
	expect "records kept" "$kept" -ge 128
	expect_loads t/snapshots/s/perf.data $((1000 - kept)) 1000
}

test_records_from_real_hardware_decode() {
	local files=(/run/payload/recordings/spe-{ts0,ts1,el2}.bin) input
	[[ -e ${files[0]} ]] || skip "no recordings: set TRACEFS_RECORDINGS"
	mount_with_tracer spe 'arm_spe//'
	taskset -c 1 cat "${files[@]}" >/dev/model
	mkdir t/snapshots/s
	control stop
	cat "${files[@]}" | cmp - t/cpu1/spe.bin
	for input in - t/snapshots/s/perf.data; do
		perf script -D -i "$input" <t/perf.data >dump
		expect "addresses and latencies" \
			"$(sed -n 's/.* PC \(0x[0-9a-f]*\) .*/\1/p; s/.* LAT \([0-9]*\) TOT.*/\1/p' dump | xargs)" = \
			'0x7ffdbf2143e0 40 0x7ffdbf2143e0 42 0xffba66eda1c2d0 12 0xffba66edefb0e0 17'
		expect "bad packets" "$(grep -c 'Bad packet' dump)" -eq 0
	done
}

test_collisions_are_counted_and_are_no_loss() {
	mount_with_tracer spe 'arm_spe//'
	play -c 1 spe-live 0 10
	cause 1 collision
	control stop
	expect_field cpu1/stats aux_collisions -eq 1
	expect_field cpu1/stats aux_partial -eq 0
	expect_field cpu1/stats complete -eq 1
	expect_loads - 0 10 <t/perf.data
}

test_a_cut_record_is_never_joined_to_the_next() {
	mount_with_tracer spe 'arm_spe//'
	play -c 1 spe-live 0 10
	# The cut falls inside the data address, which would swallow the start of the next record.
	play -p spe 99 1 | head -c 20 >cut.bin
	taskset -c 1 cat cut.bin >/dev/model
	cause 1 cut
	play -c 1 spe-live 10 10
	mkdir t/snapshots/s
	control stop
	expect_field cpu1/stats aux_partial -eq 1
	expect_field cpu1/stats aux_collisions -eq 0
	expect_field cpu1/stats complete -eq 0
	cmp -i 640:0 -n 20 t/cpu1/spe.bin cut.bin
	# perf may show the stump as a sample of its own, with its latency and no address.
	STUMP='play 0 109 ' expect_loads - 0 20 <t/perf.data
	STUMP='play 0 109 ' expect_loads t/snapshots/s/perf.data 0 20
}

test_each_cpu_uses_the_pmu_that_covers_it() {
	mount_with_tracer spe-clusters 'arm_spe//'
	play -c 0 spe-live 0 10
	play -c 3 spe-live 10 10
	control stop
	expect_loads - 0 20 <t/perf.data
	control 'arm_spe_1//'
	expect "bytes traced on the other PMU's CPU" "$(play -l -c 0 spe 0 1)" -eq 0
	expect "bytes traced on its own" "$(play -l -c 2 spe 0 1)" -eq 64
	expect "CPUs with spe.bin" "$(echo t/cpu*/spe.bin)" = 't/cpu0/spe.bin t/cpu2/spe.bin t/cpu3/spe.bin'
}
