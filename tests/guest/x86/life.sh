# shellcheck shell=bash
# Seeded random sequences of stalls and commands, on the real drivers. Whatever happens, every jump in the trace has one
# row in gaps, and the tracer is alive whenever it has room.

# A stream ends at a stop, so each start needs a new reader. They all write to their own place in the file "got". They
# are not this shell's children, whose signals would interrupt its work. The drain may move the first offset on at any
# time, until an open stream holds it. So it is read between the open and the first read.
open_reader() {
	READERS+=("$(
		exec {stream}<"t/cpu$CPU/$TRACE_FILE"
		offset=$(field "cpu$CPU/stats" aux_first_offset)
		dd of=got bs=64K conv=notrunc oflag=seek_bytes status=none "seek=$offset" <&"$stream" >/dev/null &
		echo $!
	)")
}

signal_readers() {
	kill "-$1" "${READERS[@]}" 2>/dev/null || true
}

# A third of a ring, at most.
step_work() {
	produce "$CPU" $((1 + RANDOM % (RING_UNITS / 3)))
}

# Enough to fill the backlog and the ring, in parts that the daemon can keep up with.
step_stall() {
	signal_readers STOP
	for ((part = RANDOM % 16; part >= 0; part--)); do
		produce "$CPU" $((RING_UNITS / 2))
		nap 0.02
	done
}

step_hold_up_the_daemon() {
	freeze_daemon
	produce "$CPU" $((RING_UNITS / 2 + RANDOM % RING_UNITS))
	kill -CONT "$DAEMON"
}

step_flush() {
	control flush
}

step_snapshot() {
	mkdir t/snapshots/s
	rmdir t/snapshots/s
}

step_add() {
	control 'add page-faults'
	control 'remove page-faults'
}

# No work falls between the start and the new reader's open, or the reader could miss some of it.
step_stop_and_start() {
	control stop
	produce "$CPU" 10
	set_rate "$CPU" 0
	control start
	open_reader
	set_rate "$CPU" "$RATE"
}

# More than a ring, so that an event which dies at its next wake-up is caught.
step_check_it_lives() {
	signal_readers CONT
	produce_paced "$CPU" $((RING_UNITS * 3 / 2))
}

# expect_one_row_for_each_jump GAPS
expect_one_row_for_each_jump() {
	expect_jumps_in_gaps got "$CPU" "$1"
	awk -v cpu="$CPU" -v stream="$TRACE_FILE" '
		FNR == NR { if ($2 == cpu && $3 == stream && $6 != "aux_partial") offsets[++count] = $4; next }
		$1 == "jump" {
			rows = 0
			for (i = 1; i <= count; i++)
				rows += offsets[i] >= $2 && offsets[i] <= $3
			if (rows != 1) { print rows " rows for: " $0; wrong = 1 }
		}
		END { exit wrong }' listed scanned >&2 || fail "$(<listed)"
}

# live VARIANT CPU SEED UNITS_IN_A_RING [COMMANDS]: with RATE, a timer also works all the time.
live() {
	local steps=(work work stall stall hold_up_the_daemon flush flush snapshot add stop_and_start check_it_lives) step
	CPU=$2 RING_UNITS=$4 RATE=${RATE:-0} READERS=()
	use_driver "$1"
	mount_tracefs
	control "cpus $CPU; ring 256K; aux 64K; backlog 128K; ${5:-} $TRACER//u"
	open_reader
	set_rate "$CPU" "$RATE"
	RANDOM=$3
	for _ in {1..40}; do
		step=${steps[RANDOM % ${#steps[@]}]}
		echo "$step"
		"step_$step"
	done
	set_rate "$CPU" 0
	step_check_it_lives
	control stop
	await field_is stats readers -eq 0
	expect_newest_unit got "$CPU"
	expect_one_row_for_each_jump t/gaps
	expect jumps "${STAMPS[jumps]}" -ge 3
	expect_field "cpu$CPU/stats" aux_truncated -gt 0
	note "${STAMPS[jumps]} jumps"
}

test_pt_on_cpu_0() {
	RATE=5 live pt 0 1 6500
}

test_pt_on_another_cpu() {
	RATE=5 live pt 1 2 6500
}

test_pt_with_one_output_region() {
	live pt-broadwell 2 3 6500
}

test_spe_on_cpu_0() {
	live spe-padded 0 4 1600
}

test_spe_on_another_cpu() {
	RATE=2 live spe 3 5 1000
}

test_bts() {
	live bts 1 6 2700
}

# The kernel tries to start a target's event at each context switch, also while the ring is full.
test_pt_of_a_thread() {
	live pt 1 7 6500 "inherit off; target tid $BASHPID;"
}

# Only the last of the stops is still in the ring. Each stop saves a history, so the snapshot's does not begin at 0.
expect_holes_in_history() {
	local start
	CPU=$2
	use_driver "$1"
	mount_tracefs
	control "mode overwrite; cpus $CPU; aux 64K; $TRACER//u"
	for _ in 1 2 3; do
		produce "$CPU" 9000
		control stop
		produce "$CPU" 10
		control start
	done
	produce "$CPU" 200
	mkdir t/snapshots/first
	produce "$CPU" 200
	mkdir t/snapshots/s
	cp "t/snapshots/s/cpu$CPU/$TRACE_FILE" got
	start=$(field "snapshots/s/cpu$CPU/stats" aux_first_offset)
	awk -v start="$start" 'NR > 1 { $4 -= start; print }' t/snapshots/s/gaps >holes
	expect causes "$(cut -d ' ' -f 6 holes | xargs)" = 'stopped snapshot'
	expect_one_row_for_each_jump holes
	expect jumps "${STAMPS[jumps]}" -eq 1
}

test_a_flight_recorder_of_pt_lists_the_holes_that_it_still_holds() {
	expect_holes_in_history pt 1
}

test_a_flight_recorder_of_spe_lists_the_holes_that_it_still_holds() {
	expect_holes_in_history spe 0
}
