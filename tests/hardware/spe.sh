# shellcheck shell=bash
# Arm SPE, on a program that spends its time in one function.

# sample_hot_function COMMANDS
sample_hot_function() {
	need_pmu 'arm_spe_*'
	if is_stand_in; then
		FUNCTION=spe_load
		start_waiting sh -c 'echo && read -r _ && exec play -c 0 spe-live 0 1500'
	else
		FUNCTION=hot_loop
		start_waiting workload wait hot=50
	fi
	capture "$1"
}

expect_hot_function() {
	local all
	perf script -i "$1" --itrace=Me -F ip,sym >decoded
	all=$(wc -l <decoded)
	expect "memory accesses sampled" "$all" -ge 100
	expect "those in $FUNCTION" "$(grep -c " $FUNCTION\$" decoded)" -ge $((all / 2))
}

test_samples_fall_in_the_hot_function() {
	sample_hot_function arm_spe/period=16384/u
	for_stream_and_snapshot expect_hot_function
}

test_the_flight_recorder_decodes_after_wrapping() {
	sample_hot_function 'mode overwrite; aux 64K; arm_spe//u'
	for_stream_and_snapshot expect_hot_function
}

test_the_summaries_name_the_hot_function() {
	sample_hot_function arm_spe/period=16384/u
	expect_summaries "$FUNCTION"
	expect_hottest "$FUNCTION"
}

test_tracing_resumes_after_a_stall() {
	need_pmu 'arm_spe_*'
	expect_resumption arm_spe//u spe.bin
}
