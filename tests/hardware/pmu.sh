# shellcheck shell=bash
# What this machine has. The kernel is asked, so that a fault in tracefs cannot turn a check into a skip.

DEVICES=/sys/bus/event_source/devices

# need_pmu PATTERN
need_pmu() {
	compgen -G "$DEVICES/$1" >/dev/null || skip "the kernel has no $1 PMU"
}

# The guest's models cannot follow a program, so under them a program has to play its own trace.
is_stand_in() {
	[[ -c /dev/model ]]
}
