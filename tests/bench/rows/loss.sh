# shellcheck shell=bash disable=SC2034,SC2154
# Loss against rate. tracefs keeps its defaults; perf runs with its own, and again with rings as large as tracefs's.

: "${RATES:=250 500 1000 2000 3000}"
title="percent lost in $DURATION s at each rate in MB/s, beside perf record -o -"

# measure RATE RECORDER SETTINGS LABEL...
measure() {
	local label at
	at=$(printf %04d "$1")
	"$2" "$3" produce "$1" "$DURATION"
	echo "${at}_offered_GB_per_s $(offered_gb_per_s)"
	for label in "${@:4}"; do
		echo "${at}_lost_$label $(lost_percent)"
	done
}

ours() {
	for rate in $RATES; do
		apart measure "$rate" tracefs_to_reader 'stack dwarf,8192' at_defaults at_equal_rings
	done
}

peer() {
	for rate in $RATES; do
		apart measure "$rate" perf_to_reader '--call-graph dwarf,8192' at_defaults
		apart measure "$rate" perf_to_reader '-m 8M --call-graph dwarf,8192' at_equal_rings
	done
}
