# shellcheck shell=bash
# `ptxed $(cat ptxed.args)` on mounted recordings, against paths that were single-stepped. It is libipt's own ptxed, with
# xed-interface.h in place of its disassembler.
# fetch: ptxed libipt_source trixie

# Leaves in ./a the path of a program that calls the C library and the vDSO, and in ./b that of another at its addresses.
step_programs() {
	needs_fetched ptxed
	[ "$(uname -m)" = x86_64 ] || skip "it steps x86-64 code"
	cc -D_GNU_SOURCE -o pt-truth "$SOURCE"/tests/guest/pt-truth/*.c -lipt
	cc -D_GNU_SOURCE -o wrap-trace "$SOURCE/tests/tools/wrap-trace.c"
	mkdir bin
	cc -o bin/clock -x c - <<-'C'
		#include <time.h>
		#include <unistd.h>
		int main(void) { __asm__("int3"); for (int i = 0; i < 20; i++) { time(0); getppid(); } __asm__("int3"); }
	C
	./pt-truth -p 64 a bin/clock
	cc -o bin/other -x c - <<<'int main(void) { __asm__("int3"); for (int i = 0; i < 99; i++); __asm__("int3"); }'
	./pt-truth -p 64 b bin/other
	VDSO=vdso=$(readelf -n a/vdso | sed -n 's/.*Build ID: //p')
	grep -q "^$(sed -n 's/...-.*\[vdso\]//p' a/maps)" a/instructions || skip "time() does not run in the vDSO"
}

# decode FOLDER [OPTION...]: each instruction's address, and any complaint
decode() {
	# shellcheck disable=SC2046 # The recipe.
	(cd "$1" && "$FETCHED/ptxed/bin/ptxed" "${@:2}" $(cat ptxed.args)) |
		sed -E '/^\[(enabled|disabled|resumed|end of trace|exec mode: 64-bit)\]$/d; s/^0*([0-9a-f]+)  .*/\1/'
}

# Process 10 begins on CPU 1 and runs on CPU 0. Between its two runs there, CPU 1 starts another program.
wrap_a_process_that_moves() {
	./wrap-trace pt "$VDSO" cpu=1 pid=10 exec=clock "maps=$PWD/a/maps" time=1000 cpu=0 pid=10 trace=a/trace.pt \
		time=100000 cpu=1 pid=20 exec=other "maps=$PWD/b/maps" time=101000 trace=b/trace.pt \
		time=200000 cpu=0 trace=a/trace.pt >run.data
	cat a/instructions a/instructions >twice
}

mount_recording() {
	mkdir "$2"
	"$TRACEFS" "$1" "$2" -o "${3:-ro}"
}

test_each_cpu_decodes_to_exactly_its_instructions() {
	step_programs
	wrap_a_process_that_moves
	mount_recording run.data mnt
	for decoder in block insn; do
		decode mnt/cpu0 "--$decoder-decoder" >got
		expect_same_lines twice got
		decode mnt/cpu1 "--$decoder-decoder" >got
		expect_same_lines b/instructions got
	done
	cp -r mnt/cpu0 copy
	decode copy >got
	expect_same_lines twice got
	note "$(cat twice b/instructions | wc -l) instructions"
}

test_a_bundle_and_a_symfs_decode_where_the_program_is_gone() {
	step_programs
	wrap_a_process_that_moves
	mount_recording run.data mnt
	mkdir bundle
	tar -x -C bundle <mnt/bundle.tar
	mkdir 'other root'
	awk '$2 ~ /x/ && $6 ~ /^\// { print $6 }' a/maps b/maps | sort -u | xargs cp --parents -t 'other root'
	rm bin/clock
	mount_recording bundle bundled
	decode bundled/cpu0 >got
	expect_same_lines twice got
	mount_recording run.data rooted 'symfs=other root'
	decode rooted/cpu0 >got
	umount rooted bundled
	expect_same_lines twice got
}

test_a_trace_without_times_decodes() {
	step_programs
	perl -0777 -pe 's/((\x02\x82){8})\x19.{7}/$1/gs' a/trace.pt >untimed.pt
	./wrap-trace pt-untimed "$VDSO" time=5000 cpu=1 pid=10 exec=clock "maps=$PWD/a/maps" time=6000 cpu=0 pid=10 \
		trace=untimed.pt time=7000 cpu=1 pid=20 exec=other "maps=$PWD/b/maps" >run.data
	mount_recording run.data mnt
	decode mnt/cpu0 >got
	expect_same_lines a/instructions got
}

# The recording has none of its programs, so no code is decoded.
test_libipt_reads_all_the_sideband_of_a_recording_from_real_hardware() {
	local recording=${TRACEFS_RECORDINGS:-$SOURCE/../shared/recordings}/perf.data.intel_pt-4.14
	needs_fetched ptxed
	[ -e "$recording" ] || skip "the public recordings are absent"
	mount_recording "$recording" mnt
	decode mnt/cpu3 --sb >got
	expect "mappings" "$(grep -c PERF_RECORD_MMAP got)" -eq \
		"$(perf script -f -i "$recording" --no-itrace --show-mmap-events | grep -c PERF_RECORD_MMAP)"
}
