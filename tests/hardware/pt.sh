# shellcheck shell=bash
# Intel PT, judged against a single-stepped run of the same path.

# trace_walks COMMANDS TIMES
trace_walks() {
	local steps=() step=walk
	need_pmu intel_pt
	step_subject
	! is_stand_in || step=play=$TRUTH/trace.pt
	while ((${#steps[@]} < $2)); do
		steps+=("$step")
	done
	start_subject cpu=0 wait "${steps[@]}"
	capture "$1"
}

# count_walks INPUT: how often the whole stepped path occurs, unbroken. Real trace also holds the code around it.
count_walks() {
	decode_branches "$1" >decoded
	stepped_branches | awk '
		NR == FNR { path[length_of_path++] = $0; next }
		{ at = $0 == path[at + 0] ? at + 1 : $0 == path[0] }
		at == length_of_path { walks++; at = 0 }
		END { print walks + 0 }' - decoded
}

# expect_walks LEAST MOST INPUT
expect_walks() {
	local walks
	walks=$(count_walks "$3")
	expect "whole paths in $3" "$walks" -ge "$1"
	expect "whole paths in $3" "$walks" -le "$2"
}

test_the_stepped_path_is_decoded() {
	trace_walks intel_pt//u 2
	expect_field stats complete -eq 1
	for_stream_and_snapshot expect_walks 2 2
}

test_the_flight_recorder_keeps_the_newest_paths() {
	trace_walks 'mode overwrite; aux 32K; intel_pt//u' 40
	for_stream_and_snapshot expect_walks 2 39
}

# PT gives the time only now and then, so a brief function may get none. The sort takes most of the path.
test_the_summaries_name_the_longest_call() {
	trace_walks intel_pt//u 10
	expect_summaries qsort
}

test_tracing_resumes_after_a_stall() {
	need_pmu intel_pt
	expect_resumption intel_pt//u pt.bin
}
