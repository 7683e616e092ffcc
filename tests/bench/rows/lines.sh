# shellcheck shell=bash disable=SC2034,SC2154
# Both sides list the source lines of one recording, which perf made.

: "${HITS:=1000000}"
title="lines of about $HITS samples, mount included, beside perf report --sort srcline"

prepare() {
	record_profile
}

ours() {
	timed seconds table_of "$inputs/run.data" lines
	unmount
	report_profile
}

peer() {
	timed seconds report_of "$inputs/run.data" --sort srcline
	report_profile
}
