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

# capture COMMANDS: traces the waiting subject to its end, takes the snapshot "s", and stops.
capture() {
	mount_tracefs
	control "target pid $SUBJECT; $1"
	resume_subject
	mkdir t/snapshots/s
	control stop
}

# for_stream_and_snapshot COMMAND...: runs the command with each form of the capture, as an input for perf.
for_stream_and_snapshot() {
	"$@" - <t/perf.data
	"$@" t/snapshots/s/perf.data
}
