# shellcheck shell=bash
# The flight recorder. Each driver reports the head of an overwriting ring in its own way.

# expect_tail FILE PLAYED MIN_BYTES: the file is the end of what was played, and no shorter than that.
expect_tail() {
	local size
	cp "$1" tail.bin
	size=$(stat -c %s tail.bin)
	expect "the size of $1" "$size" -ge "$3"
	tail -c "$size" "$2" | cmp - tail.bin
}

# snapshot_after KIND TOTAL_UNITS: plays on CPU 2 up to that total, and takes a snapshot of that name.
snapshot_after() {
	play -c 2 "$1" "${UNITS:-0}" $(($2 - ${UNITS:-0}))
	UNITS=$2
	play -p "$1" 0 "$2" >played
	mkdir "t/snapshots/$2"
}

# expect_unwrapping FILE KIND MIN_BYTES UNITS...: the first count must not wrap the ring; the others must.
expect_unwrapping() {
	local file=$1 kind=$2 least=$3 units
	snapshot_after "$kind" "$4"
	cmp played "t/snapshots/$4/cpu2/$file"
	for units in "${@:5}"; do
		snapshot_after "$kind" "$units"
		expect_tail "t/snapshots/$units/cpu2/$file" played "$least"
	done
	cmp /dev/null "t/snapshots/$units/cpu1/$file"
	play -p "$kind" 0 "$4" | cmp - "t/snapshots/$4/cpu2/$file"
	control stop
	expect_tail "t/cpu2/$file" played "$least"
	expect_field stats complete -eq 1
}

test_pt_unwraps() {
	mount_with_tracer pt 'mode overwrite; aux 64K; intel_pt//u'
	# 64 units end just short of the ring's end, and 65 just past it.
	expect_unwrapping pt.bin pt $((65536 - 1018)) 64 65 100 1000
}

test_spe_unwraps_wherever_the_head_stands() {
	mount_with_tracer spe 'mode overwrite; aux 64K; arm_spe//'
	# With 1,024 records to the ring: the head at its end, then in each half, and at the middle.
	expect_unwrapping spe.bin spe 32768 700 1024 1100 1536 1900 2048
}

test_etm_unwraps() {
	mount_with_tracer etm 'mode overwrite; aux 64K; cs_etm//u'
	expect_unwrapping etm.bin pt 65536 64 65 1000
}

test_bts_unwraps_to_whole_entries() {
	mount_with_tracer bts 'mode overwrite; aux 64K; intel_bts//u'
	expect_unwrapping bts.bin bts $((65536 / 24 * 24)) 2000 3000 10000
}

# expect_newest_units VARIANT COMMANDS LEAST_BYTES
expect_newest_units() {
	use_driver "$1"
	mount_tracefs
	control "mode overwrite; $2; $TRACER//u"
	produce 1 20000
	mkdir t/snapshots/s
	expect_unbroken "t/snapshots/s/cpu1/$TRACE_FILE" 1
	expect_field snapshots/s/cpu1/stats aux_bytes -ge "$3"
}

test_pt_with_one_output_region_unwraps() {
	expect_newest_units pt-broadwell 'aux 64K' 60000
}

test_spe_unwraps_with_the_drivers_padding() {
	expect_newest_units spe-padded 'aux 64K' 32000
}

test_recording_costs_the_daemon_nothing() {
	mount_with_tracer pt 'mode overwrite; aux 64K; intel_pt//u'
	play -c 2 pt 0 2000
	expect_field cpu2/stats aux_bytes -eq 0
}

last_unit() {
	tail -c 7 "$1" | od -An -tu4 -N4
}

# The player alternates between two CPUs, and waits at one that is paused. If a CPU were resumed before the other had
# been paused, their last units would lie apart.
test_all_cpus_are_paused_before_any_is_copied() {
	local name even odd
	mount_with_tracer pt 'mode overwrite; aux 4M; intel_pt//u'
	play -c 0 pt 0 1
	play -c 3 pt 1 1
	play -c 0 -a 3 pt 2 100000000 &
	for name in 1 2 3 4; do
		nap 0.1
		mkdir "t/snapshots/$name"
		even=$(last_unit "t/snapshots/$name/cpu0/pt.bin")
		odd=$(last_unit "t/snapshots/$name/cpu3/pt.bin")
		expect "the squared distance between $even and $odd" $(((even - odd) ** 2)) -eq 1
	done
	kill $!
	expect "units played" $((even)) -gt 0
}
