# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source=tests/bench/pt.sh
. "$here/pt.sh"
title="folded of 160 MB of PT, mount included, beside folded of 16 MB"

prepare() {
	make_traces .16 -m 16
	make_traces .160 -m 160
}

fold_size() {
	charged_table wc "$recording.$1" folded
	echo "${name}_cpu_ms_per_MB $(calculate "$(cpu_seconds) * 1e9 / $(value "$recording.$1.size" bytes)")"
	echo "${name}_peak_MB $(calculate "$(<peak_kB) * 1024 / 1e6")"
}

ours() { each_trace fold_size 160; }
peer() { each_trace fold_size 16; }
