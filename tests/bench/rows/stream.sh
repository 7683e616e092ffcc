# shellcheck shell=bash
# A paced producer, drained to a reader. Each call leaves a sample with an 8 KiB stack dump, about 8.4 KB in all.

: "${MB_PER_S:=1000}" "${RING:=8M}"
# shellcheck disable=SC2034
title="$MB_PER_S MB/s for $DURATION s through $RING rings to a reader, beside perf record -o -"
event=syscalls:sys_enter_io_cancel
rate=$((MB_PER_S * 1000000 / 8400))
calls=$((rate * DURATION))

produce() {
	local TIMEFORMAT=%3R
	{ time workload cpu=0 rate="$rate" calls="$calls"; } 2>seconds
}

# Loss is judged by what the reader got, not by what either recorder says.
report() {
	awk -v calls="$calls" -v samples="$(value got samples)" -v bytes="$(value got bytes)" \
		-v cpu="$(cpu_seconds)" -v seconds="$(cat seconds)" 'BEGIN {
		print "offered_GB_per_s", calls * bytes / samples / seconds / 1e9
		print "lost_percent", 100 * (calls - samples) / calls
		print "cpu_s_per_GB", cpu / (bytes / 1e9)
	}'
}

ours() {
	mount_tracefs
	echo "ring $RING; stack dwarf,8192; sample $event" >trace/control
	charged count-samples <trace/perf.data >got &
	local reader=$!
	produce
	echo stop >trace/control
	wait $reader
	umount trace
	wait
	report
}

peer() {
	perf_record -m "$RING" --call-graph dwarf,8192 -e $event -o - | charged count-samples >got &
	await test -e recording
	produce
	touch finished
	wait
	report
}
