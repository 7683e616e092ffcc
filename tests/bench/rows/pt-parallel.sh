# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source=tests/bench/pt.sh
. "$here/pt.sh"
: "${PARALLEL_TABLE:=folded}"
title="wall time for $PARALLEL_TABLE of 16 and 64 MB of PT from 4 CPUs, mount included, on two cores beside one"

prepare() {
	make_traces .16 -m 16 -c 4
	make_traces .64 -m 64 -c 4
}

fold() {
	"$TRACEFS" "$recording.$1" trace
	"by_$2" <"trace/$PARALLEL_TABLE"
	umount trace
}

# fold_on CORES MB READER
fold_on() {
	mkdir trace
	taskset -cp "$1" $BASHPID >/dev/null
	timed seconds fold "$2" "$3"
	echo "${name}_$2_$3_s $(<seconds)"
}

each_fold_on() {
	each_trace fold_on "$1" 16 wc
	each_trace fold_on "$1" 16 dd
	each_trace fold_on "$1" 64 wc
}

ours() { each_fold_on 0,1; }
peer() { each_fold_on 0; }
