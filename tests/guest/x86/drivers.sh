# shellcheck shell=bash
# Each of the kernel's drivers, in each kind of hardware, gives a whole stream and a flight recorder that is up to date.

# expect_whole VARIANT UNITS
expect_whole() {
	use_driver "$1"
	mount_tracefs
	control "cpus 1; aux 128K; $TRACER//u"
	follow "cpu1/$TRACE_FILE" got
	produce_paced 1 "$2"
	control stop
	wait "$READER"
	expect_unbroken got 1 "$2"
	expect_field cpu1/stats complete -eq 1
	expect "bytes, for 8 laps of the ring" "$(field cpu1/stats aux_bytes)" -ge $((8 << 17))

	control "mode overwrite; aux 64K; $TRACER//u"
	produce 1 20000
	mkdir t/snapshots/s
	expect_unbroken "t/snapshots/s/cpu1/$TRACE_FILE" 1
	expect "bytes in the snapshot" "${STAMPS[bytes]}" -ge 32000
}

test_pt_is_whole() {
	expect_whole pt 150000
}

test_pt_is_whole_with_one_output_region() {
	expect_whole pt-broadwell 150000
}

test_spe_is_whole_with_the_drivers_padding() {
	expect_whole spe-padded 40000
}

test_bts_is_whole() {
	expect_whole bts 60000
}

# Other tests rely on the comparison with gaps, so it must be able to fail.
test_a_hole_is_found_and_must_be_in_gaps() {
	use_driver pt
	mount_tracefs
	control 'cpus 1; aux 64K; backlog 256K; intel_pt//u'
	await is_jammed 1
	follow cpu1/pt.bin got
	produce_paced 1 1000
	control stop
	wait "$READER"
	expect_newest_unit got 1
	expect_jumps_in_gaps got 1
	expect jumps "${STAMPS[jumps]}" -ge 1
	awk '{ $4 += 100; print }' t/gaps >shifted
	! (expect_jumps_in_gaps got 1 shifted) 2>/dev/null || fail "rows at the wrong offsets were accepted"
}

test_a_timer_produces_units_until_it_is_stopped() {
	use_driver spe
	mount_tracefs
	control 'cpus 2; arm_spe//u'
	tracer_is_on 2
	tracer_is_off 1
	set_rate 2 1
	await model_is 2 offered -ge 100
	set_rate 2 0
	control stop
	tracer_is_off 2
	expect_unbroken t/cpu2/spe.bin 2 "$(model 2 offered)"
}
