# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source=tests/bench/pt.sh
. "$here/pt.sh"
title="folded of the last 1% of 160 MB of PT, mount included, beside folded of all of it"

# Leaves a hundredth of the time between the first and the last context switch, as perf reads them.
find_hundredth() {
	perf script -i "$recording" --no-itrace --show-switch-events --ns -F time |
		awk '/SWITCH/ { last = $1 + 0; if (!first) first = last } END { printf "%.0f\n", (last - first) * 1e7 }' \
			>"$recording.hundredth"
}

prepare() {
	make_traces "" -m 160
	each_trace find_hundredth
}

fold() {
	timed seconds table_of "$recording" "$1"
	test "$(<lines)" -gt 1000
	echo "${name}_seconds $(<seconds)"
}

fold_end() { fold "where/last=$(<"$recording.hundredth")ns/folded"; }

ours() { each_trace fold_end; }
peer() { each_trace fold folded; }
