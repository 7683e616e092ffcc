# shellcheck shell=bash disable=SC2034,SC2154
# Both sides list the functions of one recording, which perf made.

: "${HITS:=1000000}"
title="report of about $HITS samples with stacks, mount included, beside perf report"

prepare() {
	record_profile -g
}

ours() {
	timed seconds table_of "$inputs/run.data" report
	unmount
	report_profile
}

peer() {
	timed seconds report_of "$inputs/run.data" -g none
	report_profile
}
