# shellcheck shell=bash disable=SC2034,SC2154
# The stream row with the recorder and its reader on one CPU, at each of several backlogs. perf has no backlog, so one
# run of it stands against them all.

: "${MB_PER_S:=1000}" "${RING:=8M}" "${BACKLOGS:=1M 4M 16M 64M}" "${PINNED_CPU:=1}"
title="$MB_PER_S MB/s for $DURATION s through $RING rings to a reader, all on CPU $PINNED_CPU, beside perf record -o -"

# measure RECORDER SETTINGS BACKLOG...
measure() {
	local backlog
	# Everything that this shell starts inherits its CPU. The producer moves itself to CPU 0.
	taskset --cpu-list --pid "$PINNED_CPU" $BASHPID >/dev/null
	"$1" "$2" produce "$MB_PER_S" "$DURATION"
	for backlog in "${@:3}"; do
		report_transfer | sed "s/^/backlog_${backlog}_/"
	done
}

ours() {
	for backlog in $BACKLOGS; do
		apart measure tracefs_to_reader "ring $RING; backlog $backlog; stack dwarf,8192" "$backlog"
	done
}

peer() {
	# shellcheck disable=SC2086
	measure perf_to_reader "-m $RING --call-graph dwarf,8192" $BACKLOGS
}
