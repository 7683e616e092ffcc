# shellcheck shell=bash
# The core PMU.

test_instructions_count_a_known_loop() {
	perf stat -x, -e instructions:u true 2>&1 | grep '^[1-9]' || skip "perf counts no instructions here"
	start_waiting spin 1000000000 0
	capture instructions:u
	expect_within instructions "$(field counters instructions:u)" 1000000000 1
}

test_the_summaries_of_cycles_name_the_hot_function() {
	compgen -G "$DEVICES/*/events/cpu[-_]cycles" >/dev/null || skip "the kernel has no PMU that counts cycles"
	start_waiting spin 1000000000 0
	capture cycles/period=1000003/u
	expect_summaries hot_loop
	expect_hottest hot_loop
}
