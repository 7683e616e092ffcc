# shellcheck shell=bash disable=SC2034,SC2154
# Both sides decode one recording of Intel PT: the single-stepped path of a real program, many times over.

: "${PT_MB:=1}"
title="branches of $PT_MB MB of PT, mount included, beside perf script --itrace=b"

prepare() {
	local repeats pass steps=()
	seq 100 >numbers
	taskset -c 0 pt-truth -a -p 4096 truth "$(command -v sort)" -r numbers >/dev/null
	repeats=$(calculate "int($PT_MB * 1e6 / $(stat -c %s truth/trace.pt)) + 1")
	# The trace's clock counts instructions.
	local ticks=$(($(wc -l <truth/instructions) + 1000))
	for ((pass = 1; pass <= repeats; pass++)); do
		steps+=("time=$((pass * ticks))" trace=truth/trace.pt)
	done
	wrap-trace pt pid=10 maps="$PWD/truth/maps" "${steps[@]}" >piped.data
	# perf decodes PT reliably only from the file format, which a mount gives.
	mkdir trace
	"$TRACEFS" piped.data trace
	cp trace/perf.data run.data
	unmount
}

ours() {
	timed seconds table_of "$inputs/run.data" branches
	unmount
	report_table $(($(<lines) - 1))
}

peer() {
	timed seconds script_of "$inputs/run.data" --itrace=b -F time,cpu,tid,flags,ip,addr,sym
	report_table "$(<lines)"
}
