# shellcheck shell=bash
# PT is decoded with the thread and the kernel code of its own time.

# expect_subjects_path SNAPSHOT REPEATS: perf and our own table both give the stepped path, and ours names the subject.
expect_subjects_path() {
	local pass
	expect_stepped_branches "t/snapshots/$1/perf.data" "$2"
	cat "t/snapshots/$1/cpu3/instructions" >table
	awk -v tid="$SUBJECT" '$3 == tid { print substr($4, 3) }' table >ours
	for ((pass = 0; pass < $2; pass++)); do
		cat "$TRUTH/instructions"
	done >stepped
	expect_same_lines stepped ours
}

# The subject never sleeps, and outranks all else on its CPU, so no context switch names it.
test_a_thread_that_keeps_its_cpu_is_known_after_start_and_reset() {
	local play
	step_subject
	play=play=$TRUTH/trace.pt
	mount_with_tracer pt 'cpus 3; intel_pt//u'
	start_waiting chrt -f 1 setarch -R pt-subject cpu=3 "$play" wait spin=first "$play" spin=second "$play" spin=third
	control stop
	echo >&"$TO_SUBJECT"
	await test -e first
	control start
	rm first
	await test -e second
	mkdir t/snapshots/started
	control reset
	rm second
	await test -e third
	mkdir t/snapshots/reset
	rm third
	wait "$SUBJECT"
	expect_subjects_path started 2
	expect_subjects_path reset 1
}

# kernel_address SYMBOL
kernel_address() {
	grep -m 1 -w "$1" /proc/kallsyms | cut -d ' ' -f 1
}

# second_steps TABLE ADDRESS: where the decoder went from that address, each time. The quotes keep awk from rounding numbers.
second_steps() {
	awk -v start="0x$2" '/^#/ { print } after { print substr($4, 3) } { after = $4 "" == start "" }' "$1" | xargs
}

# A function begins with a nop of five bytes, which ftrace turns into a call to a trampoline that it makes.
test_kernel_code_is_decoded_as_it_was_when_it_ran() {
	local start after_nop trampoline
	start=$(kernel_address __x64_sys_getpriority)
	# With indirect branch tracking, an endbr64 comes first.
	[[ -z $(kernel_address ibt_save || true) ]] || start=$(printf %x $((0x$start + 4)))
	after_nop=$(printf %x $((0x$start + 5)))
	mountpoint -q /sys/kernel/tracing || mount -t tracefs nodev /sys/kernel/tracing
	mkdir /sys/kernel/tracing/instances/patching
	echo __x64_sys_getpriority >/sys/kernel/tracing/instances/patching/set_ftrace_filter
	mount_with_tracer pt 'cpus 1; intel_pt//'
	kernel-subject 1 "$start"
	mkdir t/snapshots/unpatched
	echo function >/sys/kernel/tracing/instances/patching/current_tracer
	trampoline=$(kernel_address ftrace_trampoline)
	kernel-subject 1 "$start"
	# This snapshot has no record of the patch, which came after it.
	cat t/snapshots/unpatched/cpu1/instructions >unpatched
	echo nop >/sys/kernel/tracing/instances/patching/current_tracer
	rmdir /sys/kernel/tracing/instances/patching
	kernel-subject 1 "$start"
	control stop
	cat t/cpu1/instructions >live
	mkdir t/snapshots/all
	control clear
	cat t/snapshots/all/cpu1/instructions >cleared
	expect "the step before the patch" "$(second_steps unpatched "$start")" = "$after_nop"
	expect "the live steps" "$(second_steps live "$start")" = "$after_nop $trampoline $after_nop"
	expect_same_lines live cleared
	grep -q ftrace_trampoline live
	note "$(wc -l <live) instructions"
}

test_kernel_code_of_bpf_is_decoded_or_said_to_be_gone() {
	mount_with_tracer pt 'cpus 1; intel_pt//'
	start_waiting kernel-subject 1 bpf
	mkdir t/snapshots/loaded
	resume_subject
	await eval '! grep -q "bpf_prog_.*_answer" /proc/kallsyms'
	control stop
	expect_match "the live table" "$(cat t/cpu1/instructions)" 'missing code.*unloaded since'
	control clear
	cat t/snapshots/loaded/cpu1/instructions >table
	expect "lines about errors" "$(grep -c '^#' table || true)" -eq 0
	# At least the frame's set-up, the move of 42 and the frame's end.
	expect "instructions of the program" "$(grep -c 'bpf_prog_.*_answer.\[bpf\]' table)" -ge 4
}
