# shellcheck shell=bash
# What benchmark rows share. Everything works in the current folder.

# Waits up to 30 s for a command to succeed.
await() {
	local tries
	for ((tries = 0; tries < 3000; tries++)); do
		"$@" && return
		sleep 0.01
	done
	echo "timed out waiting for: $*" >&2
	return 1
}

# Runs a command and adds a line to the file `cpu`: the user and system seconds that it and its children took.
charged() {
	local TIMEFORMAT='%3U %3S'
	{ time "$@" 2>&3; } 3>&2 2>>cpu
}

cpu_seconds() {
	awk '{ total += $1 + $2 } END { print total }' cpu
}

# Prints the value of a key in a file of "key value" lines.
value() {
	awk -v key="$2" '$1 == key { print $2 }' "$1"
}

# Mounts `trace` with a charged daemon.
mount_tracefs() {
	mkdir trace
	charged "$TRACEFS" -f none trace "$@" &
	await test -e trace/control
}

# After a failure, lets the daemon and perf go.
end_jobs() {
	umount --force --lazy --quiet trace 2>/dev/null || true
	touch finished
	wait
}

# Runs perf record on all CPUs, with its cheapest flags, until the file `finished` exists; makes `recording` once it is.
# A command of its own would be charged to perf, so it is stopped through its control pipe.
perf_record() {
	mkfifo perf.control perf.ack
	(
		exec 4<>perf.control 5<>perf.ack
		echo ping >&4
		read -r -t 30 -u 5 && touch recording
		until [ -e finished ]; do sleep 0.2; done
		echo stop >&4
	) >/dev/null &
	charged perf record --quiet -a -B -N --no-bpf-event --control fifo:perf.control,perf.ack "$@"
}
