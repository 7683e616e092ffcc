# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source=tests/bench/pt.sh
. "$here/pt.sh"
title="calls of 16 MB of PT as text, mount included, beside perf script --itrace=cr"

prepare() { make_traces "" -m 16; }

report_calls() {
	timed seconds "$@"
	echo "${name}_s $(<seconds)"
	echo "${name}_cpu_s $(cpu_seconds)"
	echo "${name}_million_rows $(calculate "$(<lines) / 1e6")"
}

our_calls() { report_calls charged_table "$recording" cpu0/calls; }
perf_calls() { report_calls charged script_of "$recording" --itrace=cr; }

ours() { each_trace our_calls; }
peer() { each_trace perf_calls; }
