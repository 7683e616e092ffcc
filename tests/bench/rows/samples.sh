# shellcheck shell=bash disable=SC2034,SC2154
# Both sides turn one recording, which perf made, into text.

: "${HITS:=1000000}"
title="samples of $HITS tracepoint hits, mount included, beside perf script"

prepare() {
	bounded perf record --quiet -B -N --no-bpf-event -m 128M -e "$EVENT" -o run.data -- workload calls="$HITS"
}

ours() {
	timed seconds table_of "$inputs/run.data" samples
	unmount
	report_table $(($(<lines) - 1))
}

peer() {
	timed seconds script_of "$inputs/run.data"
	report_table "$(<lines)"
}
