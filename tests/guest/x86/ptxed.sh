# shellcheck shell=bash
# libipt's ptxed decodes a snapshot of the PT driver to exactly the instructions that were single-stepped.

prepare() {
	command -v ptxed || skip "make check-ecosystem builds ptxed"
	step_subject
	use_driver pt
	mount_tracefs
}

# expect_decoded CPU PLAYS
expect_decoded() {
	local i
	for ((i = 0; i < $2; i++)); do
		cat "$TRUTH/instructions"
	done >expected
	# shellcheck disable=SC2046 # The recipe.
	(cd "t/snapshots/s/cpu$1" && ptxed $(cat ptxed.args)) |
		sed -E '/^\[(enabled|disabled|resumed|end of trace|exec mode: 64-bit)\]$/d; s/^0*([0-9a-f]+)  .*/\1/' >all
	# libipt does not know QEMU's CPU, and the file of the guest's init is gone.
	grep -vE 'config error: unknown cpu|sideband error: bad (file|configuration)' all >decoded
	expect_same_lines expected decoded
	note "$(wc -l <decoded) instructions"
}

test_a_process_that_was_mapped_on_another_cpu_decodes_while_others_start() {
	prepare
	control 'intel_pt//u'
	taskset -c 0 pt-subject cpu=3 "play=$TRUTH/trace.pt" spin=spinning "play=$TRUTH/trace.pt" \
		cpu=2 "play=$TRUTH/trace.pt" &
	await test -e spinning
	taskset -c 1 rm spinning
	wait $!
	control stop
	mkdir t/snapshots/s
	expect_decoded 3 2
	expect_decoded 2 1
}

test_a_running_process_that_is_attached_to_decodes() {
	local day began=$EPOCHSECONDS
	prepare
	start_subject wait cpu=1 "play=$TRUTH/trace.pt" cpu=2 "play=$TRUTH/trace.pt"
	control "target pid $SUBJECT; intel_pt//u"
	resume_subject
	control stop
	mkdir t/snapshots/s
	expect_decoded 1 1
	expect_decoded 2 1
	# perf has no cache here, and still finds the vDSO by the id in its mapping.
	HOME=$PWD expect_stepped_branches t/snapshots/s/perf.data 2
	# Beside a tracer the events run on perf's clock, which must not show in the time of day.
	day=$(perf script -i t/snapshots/s/perf.data --itrace=b -F tod,ip | awk 'NR == 1 { print $1, $2 }')
	expect "the time of day" "$(date -d "$day" +%s)" -ge "$began"
	expect "the time of day" "$(date -d "$day" +%s)" -le "$EPOCHSECONDS"
}
