# shellcheck shell=bash
# An ordinary user mounts through fusermount3, and gets all that the kernel allows.

# as_user PARANOID_LEVEL FUNCTION [ARGUMENT...]. Even root cannot enter that user's mount, so the checks run there too.
as_user() {
	set_paranoid "$1"
	shift
	chown nobody .
	export NEVER_READY TEST_DIR RUN_DIR
	HOME=$PWD setpriv --reuid nobody --regid nogroup --clear-groups \
		bash -c "$(declare -f); test_body /dev/null \"\$@\"" bash "$@"
}

# expect_forbidden COMMANDS LEVEL
expect_forbidden() {
	local log
	log=$(<t/error_log)
	refused "$1" 'Permission denied'
	expect_match "the new part of error_log" "$(tail -c "+$((${#log} + 1))" t/error_log)" \
		"perf_event_paranoid[^0-9]*$2"
	[[ $(<t/error_log) != *[Uu]nknown* ]] || fail "the event is called unknown"
}

# expect_own_events_count EVENT
expect_own_events_count() {
	control "target pid $BASHPID; $1"
	workload hot=1
	expect_field counters "$1" -gt 0
}

nothing_is_allowed() {
	mount_tracefs
	expect_forbidden 'target self; page-faults:u' "$1"
	expect_forbidden cpu-clock "$1"
	expect_field status state = idle
	expect_match capabilities "$(<t/capabilities)" "paranoid[^0-9]*$1"
}

test_paranoid_3_and_4_refuse_everything_and_say_why() {
	as_user 3 nothing_is_allowed 3
	as_user 4 nothing_is_allowed 4
}

own_user_level_is_allowed() {
	mount_tracefs
	expect_forbidden cpu-clock 2
	expect_forbidden 'target self; page-faults:k' 2
	refused 'target pid 1; page-faults:u' 'Permission denied'
	expect_own_events_count page-faults:u
	expect_own_events_count page-faults
	control 'sample cpu-clock'
	workload hot=200
	control stop
	expect_match "what perf names" "$(perf script -i - -F comm,ip,sym <t/perf.data)" 'workload +[0-9a-f]+ hot_loop'
}

test_paranoid_2_allows_a_users_own_processes_at_user_level() {
	as_user 2 own_user_level_is_allowed
}

only_own_trees_are_allowed() {
	mount_tracefs
	refused 'target tree 1; page-faults' 'Permission denied'
	refused 'target comm kthreadd; page-faults' 'Permission denied'
	expect_match "the log" "$(<t/error_log)" 'not yours to trace.*thread 2'
	start_waiting workload forks=1 name=mine wait hot=200
	control "target tree $SUBJECT; sample cpu-clock"
	resume_subject
	control stop
	expect_match "what perf names" "$(perf script -i - -F comm,ip,sym <t/perf.data)" 'mine +[0-9a-f]+ hot_loop'
}

test_a_tree_or_a_name_needs_the_right_to_each_process() {
	as_user 2 only_own_trees_are_allowed
}

own_kernel_level_is_allowed() {
	mount_tracefs
	expect_forbidden cpu-clock 1
	expect_own_events_count context-switches:k
}

test_paranoid_1_adds_the_kernel_level() {
	as_user 1 own_kernel_level_is_allowed
}

whole_cpus_are_allowed() {
	mount_tracefs
	control cpu-clock
	expect_field cpu3/counters cpu-clock -gt 0
}

test_paranoid_0_adds_whole_cpus() {
	as_user 0 whole_cpus_are_allowed
}

own_trace_decodes() {
	step_subject
	mount_tracefs
	start_subject wait cpu=1 "play=$TRUTH/trace.pt"
	control "target pid $SUBJECT; intel_pt//u"
	resume_subject
	control stop
	expect_stepped_branches - <t/perf.data
}

test_paranoid_2_allows_tracing_a_users_own_process() {
	use_driver pt
	step_subject
	as_user 2 own_trace_decodes
}

# With perf_event_mlock_kb for each of 4 CPUs, that is 3,088 KiB: rings of 1 MiB run out before the last CPU.
limit_locked_memory() {
	ulimit -l 1024
}

too_large_rings_change_nothing() {
	local before advice
	limit_locked_memory
	mount_tracefs
	control 'ring 16K; sample cpu-clock'
	before=$(<t/control)
	refused 'ring 1M; sample task-clock' 'Cannot allocate memory'
	expect control "$(<t/control)" = "$before"
	before=$(field stats samples)
	workload hot=50
	await field_is stats samples -gt "$before"
	expect_logged '[0-9]+.*[0-9]+.*(locked|memlock|MEMLOCK)|(locked|memlock|MEMLOCK).*[0-9]+.*[0-9]+'
	advice=$(grep -oE 'ring [0-9]+K' t/error_log | tail -n 1)
	control "$advice; sample task-clock"
}

test_running_out_of_locked_memory_changes_nothing_and_names_a_size_that_fits() {
	as_user 0 too_large_rings_change_nothing
}

default_rings_shrink() {
	limit_locked_memory
	mount_tracefs
	control 'intel_pt//u,cpu-clock/freq=99/'
	expect_field stats aux_size -le $((3088 << 10))
	play -c 3 pt 0 500
	control stop
	play -p pt 0 500 | cmp - t/cpu3/pt.bin
}

test_default_rings_shrink_to_fit_locked_memory() {
	use_driver pt
	as_user 0 default_rings_shrink
}
