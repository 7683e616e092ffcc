# shellcheck shell=bash
# Last branch records, on a program that spends its time in one function.

# sample_branches COMMANDS
sample_branches() {
	grep -qs '^[1-9]' "$DEVICES"/cpu*/caps/branches || skip "the kernel reports no LBR"
	start_waiting workload wait hot=300
	capture "$1; sample cycles:u"
}

# expect_mostly PATTERN FIELDS INPUT: more than half of what perf prints for the samples matches.
expect_mostly() {
	perf script -i "$3" -F "$2" | awk -v RS="$SEPARATOR" -v pattern="$1" '
		{ all++; matching += $0 ~ pattern }
		END { print matching + 0, "of", all + 0, "match"; exit all < 50 || matching * 2 <= all }'
}

test_branches_are_those_of_the_hot_loop() {
	sample_branches 'branches any'
	SEPARATOR='\n' for_stream_and_snapshot expect_mostly 'hot_loop[+]0x[0-9a-f]+/hot_loop[+]' brstacksym
}

test_call_stacks_come_from_lbr() {
	! grep -q AuthenticAMD /proc/cpuinfo || skip "AMD's LBR has no call-stack mode"
	sample_branches 'stack lbr'
	SEPARATOR='' for_stream_and_snapshot expect_mostly 'hot_loop.*walk_steps' ip,sym
}
