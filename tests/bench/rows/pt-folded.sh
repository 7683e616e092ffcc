# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source=tests/bench/pt.sh
. "$here/pt.sh"
title="CPU time for folded of 16 MB of PT, mount included, beside perf script --itrace=e, which only decodes"

prepare() { make_traces "" -m 16; }

fold() {
	charged_table "$1" "$recording" folded
	echo "${name}_$1_cpu_s $(cpu_seconds)"
}

decode() {
	charged bounded perf script -i "$recording" --itrace=e >errors
	test ! -s errors
	echo "${name}_"{wc,dd}"_cpu_s $(cpu_seconds)" | xargs -n 2
}

ours() {
	each_trace fold wc
	each_trace fold dd
}

peer() { each_trace decode; }
