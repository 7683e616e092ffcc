# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source=tests/bench/pt.sh
. "$here/pt.sh"
title="CPU time for lines of 16 MB of PT, mount included, beside perf script --itrace=e, which only decodes"

prepare() { make_traces "" -m 16; }

ours() { each_trace charge_table lines dd; }
peer() { each_trace charge_decoding dd; }
