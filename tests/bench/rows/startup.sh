# shellcheck shell=bash disable=SC2034,SC2154
# Each side starts `date` as soon as all CPUs are being sampled.

: "${RING:=8M}"
title="from the command to sampling on all CPUs, beside perf record -a"

# report METRIC START
report() {
	echo "$1 $(calculate "($(<sampling) - $2) * 1000")"
}

ours() {
	mkdir trace
	local start=$EPOCHREALTIME
	"$TRACEFS" none trace
	local mounted=$EPOCHREALTIME
	echo "ring $RING; sample cpu-clock" >trace/control
	date +%s.%N >sampling
	unmount
	report ms "$mounted"
	report ms_with_mount "$start"
}

peer() {
	local start=$EPOCHREALTIME
	timeout "$PATIENCE" perf record --quiet -a -B -N --no-bpf-event -m "$RING" -F 999 -e cpu-clock -o run.data \
		-- date +%s.%N >sampling
	report ms "$start"
	report ms_with_mount "$start"
}
