# shellcheck shell=bash disable=SC2034,SC2154
# What the rows on decoding PT share. tests/bench/README.md has the method.

: "${PT_PROGRAMS:=cc1plus python3}" "${PT_SHAPES:=plain timed}" "${PT_LOGS:=$scratch}"

log_program() {
	local log=("$here/../pt/log-program" "$PT_LOGS/$1" 20000000)
	[ ! -s "$PT_LOGS/$1/functions" ] || return 0
	case $1 in
	cc1plus)
		printf '#include <%s>\n' map string vector | g++ -E -x c++ - >source.ii
		"${log[@]}" "$(g++ -print-prog-name=cc1plus)" -quiet -fpreprocessed source.ii -o /dev/null
		;;
	python3) PYTHONHASHSEED=0 "${log[@]}" /usr/bin/python3 -S -c 'import json, re, argparse, decimal, difflib' ;;
	*) echo "PT_PROGRAMS may hold cc1plus and python3" >&2 && return 1 ;;
	esac
}

# make_traces SUFFIX OPTION...: leaves a recording, and what log-to-pt said of it, for each program and shape.
make_traces() {
	local program shape timing
	for program in $PT_PROGRAMS; do
		log_program "$program"
		for shape in $PT_SHAPES; do
			[ "$shape" = timed ] && timing=(-t) || timing=()
			log-to-pt "${timing[@]}" "${@:2}" "$PT_LOGS/$program/path" "${program}_$shape$1" >"${program}_$shape$1.size"
		done
	done
}

# each_trace FUNCTION [ARGUMENT...]: calls it in an empty folder with `name` and `recording` set.
each_trace() {
	local program shape name recording
	for program in $PT_PROGRAMS; do
		for shape in $PT_SHAPES; do
			name=${program}_$shape recording=$inputs/${program}_$shape
			apart "$@"
		done
	done
}

# The readers. Each is given a table as its input, and fails if that is suspiciously small. wc asks for 16 KiB at a
# time, and cat for 128, as dd does here.
by_wc() {
	wc -l >lines
	test "$(<lines)" -gt 1000
}

by_pipe() { cat | by_wc; }

by_dd() {
	dd bs=128K of=/dev/null 2>copied
	test "$(awk -F + 'NR == 1 { print $1 }' copied)" -gt 1
}

# charged_table READER RECORDING TABLE: mounts, reads the table and unmounts. Leaves `cpu` and `peak_kB`.
charged_table() {
	mkdir trace
	charged bounded "$TRACEFS" -f "$2" trace &
	await test -e trace/status
	charged "by_$1" <"trace/$3"
	value "/proc/$(<pid)/status" VmHWM: >peak_kB
	unmount
}

# charge_table TABLE READER: prints the CPU time of that.
charge_table() {
	charged_table "$2" "$recording" "$1"
	echo "${name}_$2_cpu_s $(cpu_seconds)"
}

# charge_decoding READER...: prints perf's CPU time for decoding alone, as the peer of each.
charge_decoding() {
	local reader
	charged bounded perf script -i "$recording" --itrace=e >errors
	test ! -s errors
	for reader; do
		echo "${name}_${reader}_cpu_s $(cpu_seconds)"
	done
}
