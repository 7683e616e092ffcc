# shellcheck shell=bash disable=SC2034,SC2154
# What being sampled costs a program that does nothing but make the sampled call.

: "${SLOWDOWN_CALLS:=1000000}" "${RING:=8M}"
title="$SLOWDOWN_CALLS calls flat out, each sampled to a reader, beside perf record -o -"

make_calls() {
	timed "$1" workload cpu=0 calls="$SLOWDOWN_CALLS"
}

# measure RECORDER SETTINGS
measure() {
	echo "$SLOWDOWN_CALLS" >calls
	make_calls alone
	"$@" make_calls traced
	echo "added_ns_per_call $(calculate "($(<traced) - $(<alone)) / $SLOWDOWN_CALLS * 1e9")"
	echo "lost_percent $(lost_percent)"
	echo "bytes_per_sample $(calculate "$(value got bytes) / $(value got samples)")"
}

ours() {
	measure tracefs_to_reader "ring $RING"
}

peer() {
	measure perf_to_reader "-m $RING"
}
