# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source=tests/bench/pt.sh
. "$here/pt.sh"
title="wall time for folded of 16 MB of PT from 4 CPUs, mount included, on two cores beside one"

prepare() { make_traces "" -m 16 -c 4; }

fold() {
	"$TRACEFS" "$recording" trace
	by_wc <trace/folded
	umount trace
}

fold_on() {
	mkdir trace
	taskset -cp "$1" $BASHPID >/dev/null
	timed seconds fold
	echo "${name}_s $(<seconds)"
}

ours() { each_trace fold_on 0,1; }
peer() { each_trace fold_on 0; }
