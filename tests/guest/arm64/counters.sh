# shellcheck shell=bash
# Hardware events, on the PMU that QEMU emulates: six general counters and one for cycles. An instruction takes 8 cycles.

LOOP=100000000
CYCLES_PER_INSTRUCTION=8

# instruction_events NAME COUNT [MODIFIERS]: events that all count retired instructions, named NAME1, NAME2, ...
instruction_events() {
	local i pmu=(/sys/bus/event_source/devices/armv8*)
	for ((i = 1; i <= $2; i++)); do
		echo -n "${pmu[0]##*/}/event=0x8,name=$1$i/${3:-} "
	done
}

# rows FILE NAME: "value raw enabled_ns running_ns" for the events that instruction_events gave that name
rows() {
	awk -v name="(^|name=)$2[0-9]+" '$1 ~ name { print $2, $3, $4, $5 }' "t/$1"
}

# expect_twelve_scaled FILE INSTRUCTIONS [NS]: with NS, that many retire in each NS for which an event is enabled
expect_twelve_scaled() {
	local expected value raw enabled_ns error worst=0 count=0
	while read -r value raw enabled_ns _; do
		expected=$(($2 * (enabled_ns / 1000) / (${3:-$enabled_ns} / 1000)))
		expect "its enabled time" "$enabled_ns" -ge $((${3:-0} * 95 / 100))
		expect_within "a scaled count in $1" "$value" "$expected" 2
		expect "its raw count" "$raw" -lt $((expected * 6 / 10))
		error=$(((value - expected) * 1000000 / expected))
		((${error#-} < worst)) || worst=${error#-}
		count=$((count + 1))
	done < <(rows "$1" n)
	expect rows "$count" -eq 12
	note "$1: off by $worst ppm at most"
}

# expect_ipc FILE PERCENT
expect_ipc() {
	expect_within "ipc in $1, in thousandths" "$(awk '$1 == "ipc" { printf "%.0f", $2 * 1000 }' "t/$1")" \
		$((1000 / CYCLES_PER_INSTRUCTION)) "$2"
	note "$1: $(grep ipc "t/$1")"
}

# count_loop COMMANDS CPU...
count_loop() {
	start_waiting spin "$LOOP" "${@:2}"
	control "${1//PID/$SUBJECT}"
	resume_subject
	control stop
}

test_libpfm4s_inst_retired_counts_a_known_loop() {
	mount_tracefs
	count_loop 'target pid PID; INST_RETIRED:u' 1
	expect_within INST_RETIRED "$(field counters INST_RETIRED:u)" "$LOOP" 1
	note "$(field counters INST_RETIRED:u) for $LOOP"
}

test_a_tree_and_a_name_count_a_present_childs_loop() {
	local target
	mount_tracefs
	for target in 'tree PID' 'comm spin; cpus any'; do
		start_waiting bash -c "spin $LOOP 0 1; true"
		control "target ${target/PID/$SUBJECT}; INST_RETIRED:u"
		resume_subject
		expect_within "$target" "$(field counters INST_RETIRED:u)" $((2 * LOOP)) 1
		note "$target: $(field counters INST_RETIRED:u) for $((2 * LOOP))"
	done
}

test_a_whole_cpus_count_holds_the_loop() {
	taskset -p 1 "$BASHPID"
	mount_tracefs
	count_loop 'instructions:u,cycles:u' 1
	expect_within instructions "$(field cpu1/counters instructions:u)" "$LOOP" 1
	expect_within cycles "$(field cpu1/counters cycles:u)" $((LOOP * CYCLES_PER_INSTRUCTION)) 1
}

test_a_target_that_moves_is_not_scaled_for_its_time_elsewhere() {
	mount_tracefs
	count_loop 'target pid PID; INST_RETIRED:u' 0 1 1
	expect_within "CPU 0" "$(field cpu0/counters INST_RETIRED:u)" "$LOOP" 1
	expect_within "CPU 1" "$(field cpu1/counters INST_RETIRED:u)" $((2 * LOOP)) 1
	expect_within "the sum" "$(field counters INST_RETIRED:u)" $((3 * LOOP)) 1
}

# The daemon shares the busy CPU. QEMU runs one CPU at a time, for up to 100 ms, so from the other CPU each event would
# take tens of milliseconds to switch, and for a good part of the run fewer than twelve would be on.
test_twelve_events_on_a_busy_cpu_are_each_scaled() {
	taskset -p 2 "$BASHPID" >/dev/null
	mount_tracefs
	start_waiting spin $((1 << 60)) 1
	echo >&"$TO_SUBJECT"
	# The cycle counter is the seventh, so it runs all the time and gives the true rate.
	control "cpus 1; cycles:uD $(instruction_events n 12 u)"
	nap 2
	control stop
	kill "$SUBJECT"
	expect_twelve_scaled cpu1/counters $(($(field cpu1/counters cycles:uD 2) / CYCLES_PER_INSTRUCTION)) \
		"$(field cpu1/counters cycles:uD 3)"
	note "enabled for $(rows cpu1/counters n | awk 'NR == 1 { print $3 }') of $(field cpu1/counters cycles:uD 3) ns"
}

test_twelve_events_of_a_target_that_moves_are_each_scaled() {
	mount_tracefs
	count_loop "target pid PID; $(instruction_events n 12 u)" 0 0 0 1 1 1
	expect_twelve_scaled counters $((6 * LOOP))
	expect_twelve_scaled cpu1/counters $((3 * LOOP))
}

test_twelve_events_for_any_cpu_are_each_scaled() {
	mount_tracefs
	count_loop "cpus any; target pid PID; count $(instruction_events n 12 u)" 0 0 0 1 1 1
	expect_twelve_scaled counters $((6 * LOOP))
}

test_the_usual_counters_follow_a_target_to_any_cpu() {
	mount_tracefs
	count_loop 'cpus any; target pid PID; levels user; count' 0 1 1
	expect_within instructions "$(field counters instructions)" $((3 * LOOP)) 1
	expect_within cycles "$(field counters cycles)" $((3 * LOOP * CYCLES_PER_INSTRUCTION)) 1
	expect_ipc ratios 1
}

test_ipc_is_right_when_its_events_are_multiplexed() {
	mount_tracefs
	count_loop "target pid PID; cycles:u instructions:u $(instruction_events n 11 u)" 0 0 1 1
	expect "the raw count" "$(field counters instructions:u 2)" -lt $((4 * LOOP * 7 / 10))
	expect_ipc ratios 3
	expect_ipc cpu1/ratios 3
}

test_an_event_that_never_gets_a_counter_has_no_value() {
	mount_tracefs
	count_loop "cpus 1; $(instruction_events pinned 6 uD) $(instruction_events starved 1 u)" 1
	expect "pinned events that counted" "$(rows cpu1/counters pinned | grep -c '^[1-9]')" -eq 6
	expect_match "the starved event on its CPU" "$(rows cpu1/counters starved)" '^- '
	expect_match "the starved event's sum" "$(rows counters starved)" '^- '
}

test_a_pinned_event_that_loses_its_counter_has_no_value() {
	mount_tracefs
	count_loop "cpus 1; $(instruction_events pinned 7 uD)" 1
	expect "pinned events that counted" "$(rows cpu1/counters pinned | grep -c '^[1-9]')" -eq 6
	expect "pinned events with no value" "$(rows cpu1/counters pinned | grep -c '^- ')" -eq 1
}

# An estimate from a burst shrinks as idle time is added to it, which a monitoring system would take for a restart.
test_exported_totals_never_go_down() {
	mount_tracefs
	control "cpus 1; $(instruction_events n 12 u)"
	for _ in {1..20}; do
		spin 200000 1 </dev/null >/dev/null
		grep '^tracefs_event_total' t/metrics.prom
		grep '^tracefs_event_total' t/metrics.prom
	done >readings
	awk '$NF + 0 < last[$1] { print "went down: " $0; bad = 1 } { last[$1] = $NF + 0 } END { exit bad }' readings
	expect "series" "$(cut -d ' ' -f 1 readings | sort -u | wc -l)" -eq 12
}
