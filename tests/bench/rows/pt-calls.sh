# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source=tests/bench/pt.sh
. "$here/pt.sh"
title="calls of 16 MB of PT as text, mount included, beside perf script --itrace=cr"

prepare() { make_traces "" -m 16; }

report_calls() {
	echo "${name}_$1_s $(<seconds)"
	echo "${name}_$1_cpu_s $(cpu_seconds)"
	echo "${name}_million_rows $(calculate "$(<lines) / 1e6")"
}

our_calls() {
	timed seconds charged_table "$1" "$recording" cpu0/calls
	report_calls "$1"
}

perf_calls() {
	timed seconds charged script_of "$recording" --itrace=cr
	report_calls wc
	report_calls pipe
}

ours() {
	each_trace our_calls wc
	each_trace our_calls pipe
}

peer() { each_trace perf_calls; }
