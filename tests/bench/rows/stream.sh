# shellcheck shell=bash disable=SC2034,SC2154
# A paced producer, drained to a reader.

: "${MB_PER_S:=1000}" "${RING:=8M}"
title="$MB_PER_S MB/s for $DURATION s through $RING rings to a reader, beside perf record -o -"

ours() {
	tracefs_to_reader "ring $RING; stack dwarf,8192" produce "$MB_PER_S" "$DURATION"
	report_transfer
}

peer() {
	perf_to_reader "-m $RING --call-graph dwarf,8192" produce "$MB_PER_S" "$DURATION"
	report_transfer
}
