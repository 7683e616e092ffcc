# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source=tests/bench/pt.sh
. "$here/pt.sh"
: "${FOLDED_MB:=16}"
title="CPU time for folded of $FOLDED_MB MB of PT, mount included, beside perf script --itrace=e, which only decodes"

prepare() { make_traces "" -m "$FOLDED_MB"; }

ours() {
	each_trace charge_table folded wc
	each_trace charge_table folded dd
}

peer() { each_trace charge_decoding wc dd; }
