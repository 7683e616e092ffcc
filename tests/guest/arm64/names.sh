# shellcheck shell=bash
# Event names and the ready-made sets, as Linux's own Arm driver takes them.

LOOP=20000000

test_generic_terms_and_capital_modifiers_count_a_known_loop() {
	local name pmu=(/sys/bus/event_source/devices/armv8*)
	local names=("${pmu[0]##*/}/instructions/u" instructions:u:H cpu/inst_retired/u)
	mount_tracefs
	start_waiting spin "$LOOP" 1
	control "target pid $SUBJECT; ${names[*]} instructions:G"
	resume_subject
	control stop
	for name in "${names[@]}"; do
		expect_within "$name" "$(field counters "$name")" "$LOOP" 2
	done
	expect_field counters instructions:G -eq 0
}

# slot_events CODE: a sysfs whose core PMU claims the top-down events, with that code for cpu_cycles
slot_events() {
	local name pmu=(/sys/bus/event_source/devices/armv8*) copy=sys/bus/event_source/devices/armv8_pmuv3
	mkdir -p sys/devices/system/cpu "$copy"/{events,format}
	cat /sys/devices/system/cpu/online >sys/devices/system/cpu/online
	for name in type cpus format/event; do
		cat "${pmu[0]}/$name" >"$copy/$name"
	done
	for name in stall_slot{,_frontend,_backend} op_{spec,retired} br_mis_pred; do
		echo event=0x8 >"$copy/events/$name"
	done
	echo "event=$1" >"$copy/events/cpu_cycles"
}

# Six general counters and the one for cycles hold the seven events only if one of them really is cycles.
test_topdown_is_grouped_only_if_the_driver_finds_room() {
	local group=7
	mount_tracefs
	refused 'count topdown' 'No such device'
	unmount_tracefs
	slot_events 0x11
	mount_tracefs "sysfs=$PWD/sys"
	control 'count topdown'
	expect_field counters op_spec -gt 0
	expect_match "the group of op_spec" "$(field counters op_spec "$group")" '^[0-9]+$'
	slot_events 0x8
	control 'count topdown'
	expect "the group of op_spec" "$(field counters op_spec "$group")" = -
}
