# shellcheck shell=bash
# What is checked in the same way on each kind of hardware.

# capture COMMANDS: traces the waiting subject to its end, takes the snapshot "s", and stops.
capture() {
	mount_tracefs
	control "target pid $SUBJECT; $1"
	resume_subject
	mkdir t/snapshots/s
	control stop
}

# for_stream_and_snapshot COMMAND...: runs the command with each form of the capture, as an input for perf.
for_stream_and_snapshot() {
	"$@" - <t/perf.data
	"$@" t/snapshots/s/perf.data
}

# expect_summaries FUNCTION: all four summaries name it, in the stopped capture and in the snapshot.
expect_summaries() {
	local folder file
	for folder in t t/snapshots/s; do
		gzip -d <"$folder/profile.pb.gz" >profile.pb
		for file in "$folder"/{folded,flame.svg,timeline.json} profile.pb; do
			expect "lines of $file that name $1" "$(grep -ac "$1" "$file")" -gt 0
		done
	done
}

# expect_hottest FUNCTION: most of the profile's weight is in that function itself.
expect_hottest() {
	awk -v leaf=";$1 [0-9]+\$" '
		!/^#/ { all += $NF; hot += $0 ~ leaf ? $NF : 0 }
		END { print hot + 0, "of", all + 0, "in the function"; exit all < 50 || hot * 2 <= all }' t/folded
}

# Says that it is ready, waits for a line, and then gives the tracer of that CPU work for ever.
work_for_ever() {
	taskset -pc "$1" "$BASHPID"
	read -r _
	while :; do
		! is_stand_in || { echo "$1 units 500" >/proc/model && nap 0.005; }
	done
}

is_stalled() {
	local bytes
	bytes=$(field stats aux_bytes)
	nap 0.5
	field_is stats aux_truncated -gt 0 && field_is stats aux_bytes -eq "$bytes"
}

# expect_resumption EVENT FILE: with no reader the backlog and the ring fill up. A flush at that point must do no harm,
# the stop must be listed, and a reader must bring the tracer back for many more laps of its ring.
expect_resumption() {
	local cpu bytes
	# The kernel treats a full ring on CPU 0 differently, so this takes the last CPU that is allowed.
	cpu=$(sed -n 's/^Cpus_allowed_list:.*[^0-9]//p' /proc/self/status)
	start_waiting work_for_ever "$cpu"
	mount_tracefs
	control "target pid $SUBJECT; cpus $cpu; aux 128K; backlog 512K; $1"
	echo >&"$TO_SUBJECT"
	await is_stalled
	control flush
	bytes=$(field stats aux_bytes)
	expect_field stats complete -eq 0
	expect_match gaps "$(<t/gaps)" "$2.[0-9]+.-.aux_truncated"
	follow "cpu$cpu/$2" size wc -c
	await field_is stats aux_bytes -gt $((bytes + (2 << 20)))
	control stop
	wait "$READER"
	expect_field stats aux_restarts -gt 0
	expect "bytes read" "$(<size)" -gt $((bytes + (2 << 20)))
}
