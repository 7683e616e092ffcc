# shellcheck shell=bash
# The daemon's own decoders on live rings and snapshots, against the path that was single-stepped.

# Reads a `branches` table, and prints it as stepped_branches does. A # line is kept.
table_branches() {
	awk -F '\t' '/^#/ { print; next } NR > 1 && $4 != "-" && $5 != "-" { print substr($4, 3), substr($5, 3) }'
}

# expect_summaries PLAYS: the live summaries have the stepped path that many times, all of it on CPU 3
expect_summaries() {
	local entry calls instructions own=t/where/pid=$SUBJECT,cpu=3
	entry=$(awk -F '\t' '$10 ~ /^compare_numbers(\+0x0)?$/ { print substr($5, 3); exit }' t/cpu3/branches)
	calls=$(stepped_branches "$1" | grep -c " $entry\$")
	instructions=$(awk -F '\t' 'NR > 1 { n += $3 } END { print n }' "$own,weight=instructions/report")
	expect "instructions in report" "$instructions" -eq $(($1 * $(wc -l <"$TRUTH/instructions")))
	expect "calls in report" "$(awk '$6 == "compare_numbers" { print $5 }' t/report)" -eq "$calls"
	expect "calls in durations" "$(field durations compare_numbers)" -eq "$calls"
	expect "its slowest thread" "$(field durations compare_numbers 7)" -eq "$SUBJECT"
	expect "durations by symbol=" "$(sed 1d "$own,symbol=compare_numbers/durations" | cut -f 1,2 | xargs)" = "compare_numbers $calls"
	expect "rows of another CPU" "$(cat t/where/cpu=0/{report,durations} | wc -l)" -eq 2
}

test_live_tables_follow_the_trace_and_equal_those_of_a_snapshot_and_of_its_copy() {
	local table
	step_subject
	mount_with_tracer pt 'aux 16K; intel_pt//u'
	follow cpu3/branches live table_branches
	start_subject cpu=3 "play=$TRUTH/trace.pt" wait "play=$TRUTH/trace.pt" "play=$TRUTH/trace.pt"
	resume_subject
	control stop
	wait "$READER"
	stepped_branches 3 >expected
	expect_same_lines expected live
	expect_match "the stacks" "$(cat t/folded)" 'pt-subject;.*qsort.*;compare_numbers '
	expect_match "the calls" "$(cat t/cpu3/calls)" 'call.compare_numbers'
	expect_summaries 3
	mkdir t/snapshots/s copy
	cp t/snapshots/s/perf.data copied.data
	tracefs copied.data copy
	for table in calls branches sideband.pevent secondary.pevent vdso.so; do
		cmp "t/cpu3/$table" "t/snapshots/s/cpu3/$table"
		cmp "t/snapshots/s/cpu3/$table" "copy/cpu3/$table"
	done
	grep -qx -e '--pt pt.bin' copy/cpu3/ptxed.args
	grep -qa 'libc\.so' copy/cpu3/*.pevent
	umount copy
}

test_a_wrapped_flight_recorders_table_is_exactly_the_tail() {
	local play
	step_subject
	play=play=$TRUTH/trace.pt
	mount_with_tracer pt 'mode overwrite; aux 8K; intel_pt//u'
	pt-subject cpu=1 "$play" "$play" "$play" "$play" "$play" "$play"
	mkdir t/snapshots/s
	stepped_branches 6 $((6 * $(stat -c %s "$TRUTH/trace.pt") - 8192)) >expected
	table_branches <t/snapshots/s/cpu1/branches >decoded
	expect_same_lines expected decoded
}

test_spe_records_of_two_cpus_are_merged_in_time_order() {
	mount_with_tracer spe 'aux 16K; arm_spe//'
	play -c 3 spe-live 0 300
	play -c 1 spe-live 300 300
	control stop
	awk -F '\t' 'NR > 1 { print $2, $5, $6, $9, $14, $16 }' t/spe >decoded
	awk 'BEGIN { for (n = 0; n < 600; n++) printf "%d load %d 0x%x spe_load play\n", n < 300 ? 3 : 1, 10 + n, 65536 + 8 * n }' >expected
	expect_same_lines expected decoded
	expect "the profile" "$(cat t/folded)" = 'play;spe_load 600'
	# The latencies are 10 to 609, and every load hit the first cache.
	expect "memory" "$(tail -n +2 t/memory | cut -f 1-6,8 | xargs)" = '100.00 600 309.5 609 load l1d spe_load'
	expect "its address" "$(tail -n +2 t/memory | cut -f 10)" = "$(tail -n +2 t/spe | cut -f 18 | uniq)"
	expect "its line" "$(tail -n +2 t/memory | cut -f 7 | grep -c 'play\.c:[0-9]')" -eq 1
}
