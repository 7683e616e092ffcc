# shellcheck shell=bash
# The default set takes the tracer if it can have it, and otherwise goes without and says why.

# expect_left_out REASON [FOLDER]: the instance counts and profiles, and only its notices speak of the tracer.
expect_left_out() {
	local folder=${2:-.}
	expect_field "$folder/status" state = running
	await field_is "$folder/stats" samples -gt 0
	expect_field "$folder/stats" aux_size -eq 0
	[[ $(<"t/$folder/control")$(<"t/$folder/counters") != *"$TRACER"* ]] || fail "the tracer is still listed"
	mkdir "t/$folder/snapshots/s"
	expect_match notices "$(<"t/$folder/snapshots/s/notices")" $'\tleft_out\t'"$TRACER// cpus=0-3 .*$1"
	expect "notices of it" "$(grep -c left_out "t/$folder/snapshots/s/notices")" -eq 1
	rmdir "t/$folder/snapshots/s"
}

# expect_shared VARIANT: the first instance has the tracer on one CPU, and the second finds it busy.
expect_shared() {
	use_driver "$1"
	mount_tracefs
	mkdir t/instances/second
	control "cpus 2; ring 64K; aux 128K; events"
	follow "cpu2/$TRACE_FILE" got
	produce_paced 2 1000

	control "clear; ring 64K; aux 128K; events" instances/second
	expect_left_out "holds the tracer" instances/second
	if echo "$TRACER//" 2>refusal >t/instances/second/control; then
		fail "a tracer that was named is left out"
	fi
	expect_match "the refusal" "$(<refusal)" busy

	produce_paced 2 1000
	control stop
	wait "$READER"
	expect_unbroken got 2 2000

	control clear
	control events instances/second
	tracer_is_on 2 || fail "the tracer is free, and the default set has not taken it"
}

test_a_busy_pt_is_left_out() {
	expect_shared pt
}

test_a_busy_spe_is_left_out() {
	expect_shared spe
}

# Broadwell overwrites only in one block of memory, and x86 has none of 8M.
test_a_tracer_that_cannot_map_is_left_out() {
	use_driver pt-broadwell
	mount_tracefs
	refused "mode overwrite; ring 64K; aux 8M; $TRACER//" "Cannot allocate memory"
	control "mode overwrite; ring 64K; aux 8M; events"
	expect_left_out "refuses an AUX ring of 8M"
}

test_a_tracer_that_no_longer_fits_is_left_out() {
	use_driver pt
	mount_tracefs memory=64M
	control "ring 64K; aux 128K; events"
	tracer_is_on 1 || fail "the default set has no tracer"
	control "aux 64M"
	expect_left_out "memory= allows"
	tracer_is_off 1 || fail "the tracer runs on"
}

test_counting_leaves_the_tracer_free() {
	use_driver pt
	mount_tracefs
	control count
	tracer_is_off 1 || fail "count has turned the tracer on"
	refused "target pid $$; cpus any; $TRACER//u" "Invalid argument"
	expect_logged "only counts"
}

# expect_halved VARIANT COMMANDS: the variant overwrites only in one block of memory, and none has the default size.
expect_halved() {
	use_driver "$1"
	mount_tracefs
	control "cpus 1-2; mode overwrite; $2"
	expect_field cpu2/stats aux_size -le $((4 << 20))
	produce 1 100
	mkdir t/snapshots/s
	expect_unbroken "t/snapshots/s/cpu1/$TRACE_FILE" 1 100
}

test_a_default_ring_is_halved_before_the_tracer_is_left_out() {
	expect_halved pt-broadwell events
}

test_a_default_ring_is_halved_for_a_named_tracer_too() {
	expect_halved bts intel_bts//u
}

# folded_samples: how many the profile has.
folded_samples() {
	awk '!/^#/ { sum += $NF } END { print sum + 0 }' t/folded
}

has_more_samples_than() {
	(($(folded_samples) > $1))
}

test_unread_trace_leaves_the_profile_whole() {
	local trace_bytes
	use_driver pt
	mount_tracefs
	control 'cpus 1; ring 256K; aux 64K; backlog 256K; events'
	taskset -c 1 sh -c 'while :; do :; done' &
	await is_jammed 1
	await has_more_samples_than $(($(folded_samples) + 50))
	[[ $(<t/flame.svg) != *lost* ]] || fail "the profile speaks of the trace's loss"

	trace_bytes=$(field cpu1/stats aux_bytes)
	follow samples rows
	await size_is rows -gt 5000
	produce 1 2000
	expect_field cpu1/stats aux_bytes -eq "$trace_bytes"
	expect_field cpu1/stats aux_first_offset -eq 0
	control stop
	wait "$READER"
}
