# shellcheck shell=bash
# A tracer's raw file holds the hardware's bytes, all of them, and nothing else.

# expect_exact_stream FILE KIND UNITS: plays on CPU 3 of the running capture, to a reader that is there throughout.
expect_exact_stream() {
	follow "cpu3/$1" got
	play -c 3 "$2" 0 "$3"
	control stop
	wait "$READER"
	play -p "$2" 0 "$3" | cmp - got
	expect_field cpu3/stats aux_bytes -eq "$(stat -c %s got)"
	expect_field cpu3/stats aux_truncated -eq 0
	expect_field cpu3/stats complete -eq 1
	note "$(($(field cpu3/stats aux_head) / $(field cpu3/stats aux_size))) wraps"
}

test_pt_bin_is_exact_across_many_wraps() {
	mount_with_tracer pt 'aux 64K; intel_pt//u'
	expect_exact_stream pt.bin pt 8000
	cmp t/cpu3/pt.bin got
	cmp t/cpu2/pt.bin /dev/null
}

test_pt_bin_is_exact_with_epoll() {
	mount_with_tracer pt 'aux 64K; intel_pt//u' engine=epoll
	expect_field status engine = epoll
	expect_exact_stream pt.bin pt 4000
}

test_spe_bin_is_exact_across_many_wraps() {
	mount_with_tracer spe 'aux 32K; arm_spe//'
	expect_exact_stream spe.bin spe 60000
}

# expect_every_unit VARIANT UNITS: for hardware whose driver puts padding of its own between the packets.
expect_every_unit() {
	use_driver "$1"
	mount_tracefs
	control "cpus 1; aux 128K; $TRACER//u"
	follow "cpu1/$TRACE_FILE" got
	produce_paced 1 "$2"
	control stop
	wait "$READER"
	expect_unbroken got 1 "$2"
	expect_field cpu1/stats complete -eq 1
	expect_field cpu1/stats aux_bytes -ge $((8 * $(field cpu1/stats aux_size)))
}

test_pt_with_one_output_region_loses_nothing() {
	expect_every_unit pt-broadwell 150000
}

test_spe_records_survive_the_drivers_padding() {
	expect_every_unit spe-padded 40000
}

test_bts_bin_holds_every_entry() {
	expect_every_unit bts 60000
}

test_etm_bin_is_exact_across_many_wraps() {
	mount_with_tracer etm 'aux 64K; cs_etm//u'
	expect_exact_stream etm.bin pt 1000
}

test_each_cpu_gets_its_own_bytes_and_two_readers_get_the_same() {
	local cpu players=() readers=()
	mount_with_tracer pt 'aux 64K; intel_pt//u'
	for cpu in 0 1 2 3; do
		follow "cpu$cpu/pt.bin" "first$cpu"
		readers+=("$READER")
		follow "cpu$cpu/pt.bin" "second$cpu"
		readers+=("$READER")
		play -c "$cpu" pt $((cpu * 1000)) 500 &
		players+=($!)
	done
	wait "${players[@]}"
	control stop
	wait "${readers[@]}"
	for cpu in 0 1 2 3; do
		play -p pt $((cpu * 1000)) 500 | cmp - "first$cpu"
		cmp "first$cpu" "second$cpu"
	done
	expect_field stats aux_bytes -eq $((4 * 500 * 1018))
}

test_flush_and_stop_deliver_what_the_hardware_still_holds() {
	mount_with_tracer pt 'intel_pt//u'
	follow cpu3/pt.bin got
	play -c 3 pt 0 1
	control flush
	await size_is got -eq 1018
	play -c 3 pt 1 2
	control stop
	wait "$READER"
	play -p pt 0 3 | cmp - got
}

test_a_brief_program_between_start_and_stop_is_captured() {
	local round
	mount_with_tracer pt 'aux 64K; intel_pt//u; stop'
	for round in {1..10}; do
		control start
		expect "bytes traced" "$(play -l -c $((round % 4)) pt "$round" 1)" -eq 1018
		control stop
		tail -c 1018 "t/cpu$((round % 4))/pt.bin" | cmp - <(play -p pt "$round" 1)
	done
	expect "bytes traced after stop" "$(play -l -c 1 pt 0 1)" -eq 0
}

test_reads_of_one_byte_give_the_same_stream() {
	mount_with_tracer pt 'aux 16K; intel_pt//u'
	follow cpu3/pt.bin got dd bs=1 status=none
	play -c 3 pt 0 5
	control stop
	wait "$READER"
	play -p pt 0 5 | cmp - got
}

test_reading_only_pt_bin_for_many_backlogs_loses_nothing() {
	mount_with_tracer pt 'aux 64K; backlog 256K; intel_pt//u'
	expect_exact_stream pt.bin pt 8000
	expect_field stats complete -eq 1
}

test_a_late_reader_begins_at_a_sync_point() {
	local offset
	mount_with_tracer pt 'aux 64K; backlog 256K; intel_pt//u'
	expect_exact_stream pt.bin pt 2000
	offset=$(field cpu3/stats aux_first_offset)
	expect aux_first_offset "$offset" -gt 0
	expect "its distance from a PSB" $((offset % 1018)) -eq 0
	cmp -i "$offset:0" got t/cpu3/pt.bin
}

test_sigterm_gives_a_reader_all_that_is_left() {
	mount_with_tracer pt 'intel_pt//u'
	follow cpu3/pt.bin got
	play -c 3 pt 0 5
	kill -TERM "$DAEMON"
	wait "$READER"
	wait "$DAEMON"
	DAEMON=
	play -p pt 0 5 | cmp - got
}
