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

calculate() {
	awk "BEGIN { printf \"%.10g\\n\", $1 }"
}

# timed FILE COMMAND...: leaves in FILE the seconds that the command took.
timed() {
	local start=$EPOCHREALTIME
	"${@:2}"
	calculate "$EPOCHREALTIME - $start" >"$1"
}

# Runs a command for PATIENCE seconds at most, and leaves its process id in the file `pid`.
bounded() {
	# shellcheck disable=SC2016
	timeout --foreground --kill-after 5 "$PATIENCE" sh -c 'echo $$ >pid; exec "$@"' sh "$@"
}

# Mounts `trace` with a charged daemon.
# shellcheck disable=SC2120
mount_tracefs() {
	mkdir trace
	charged bounded "$TRACEFS" -f none trace "$@" &
	await test -e trace/control
}

# shellcheck disable=SC2120
mount_bare() {
	mkdir trace
	charged bounded bare-fuse trace "$@" &
	await test -e trace/counters
}

unmount() {
	umount trace
	wait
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
	charged bounded perf record --quiet -a -B -N --no-bpf-event --control fifo:perf.control,perf.ack "$@"
}

finish_perf() {
	touch finished
	wait
}

# Runs a command in a new, empty folder.
apart() (
	cd "$(mktemp -d -p .)" || exit
	trap end_jobs EXIT
	"$@"
)

# The workload's calls fire this. With an 8 KiB stack dump, each leaves a sample of about 8.4 KB.
EVENT=syscalls:sys_enter_io_cancel

# produce MB_PER_S SECONDS
produce() {
	local rate=$(($1 * 1000000 / 8400))
	calculate "int($rate * $2)" >calls
	timed seconds workload cpu=0 rate="$rate" calls="$(<calls)"
}

# Loss is judged by what arrived, as count-samples left it in `got`, and not by what either recorder says.
lost_percent() {
	calculate "100 * (1 - $(value got samples) / $(<calls))"
}

offered_gb_per_s() {
	calculate "$(<calls) * $(value got bytes) / $(value got samples) / $(<seconds) / 1e9"
}

report_transfer() {
	echo "offered_GB_per_s $(offered_gb_per_s)"
	echo "lost_percent $(lost_percent)"
	echo "cpu_s_per_GB $(calculate "$(cpu_seconds) / $(value got bytes) * 1e9")"
}

# tracefs_to_reader SETTINGS COMMAND...: samples EVENT while the command runs.
tracefs_to_reader() {
	mount_tracefs
	echo "$1; sample $EVENT" >trace/control
	{ charged count-samples >got <&3 & } 3<trace/perf.data
	local reader=$!
	"${@:2}"
	echo stop >trace/control
	wait $reader
	unmount
}

# perf_to_reader FLAGS COMMAND...
perf_to_reader() {
	# shellcheck disable=SC2086
	perf_record $1 -e $EVENT -o - | charged count-samples >got &
	await test -e recording
	"${@:2}"
	finish_perf
}

# table_of RECORDING TABLE: from the mount to the table's last row.
table_of() {
	mkdir trace
	"$TRACEFS" "$1" trace
	bounded cat "trace/$2" | wc -l >lines
}

# script_of RECORDING [FLAG...]
script_of() {
	bounded perf script -i "$@" | wc -l >lines
}

# report_table ROWS: the seconds are in `seconds`.
report_table() {
	echo "seconds $(<seconds)"
	echo "million_rows $(calculate "$1 / 1e6")"
}

# record_profile [FLAG...]: leaves about HITS samples of the clock in run.data, one for each 20 us of the workload.
record_profile() {
	bounded perf record --quiet -B -N --no-bpf-event -m 128M -e cpu-clock:u -c 20000 -o run.data "$@" -- \
		workload hot=$((HITS * 3 / 200)) cool=$((HITS / 200))
	perf report -i run.data --stats | awk '/SAMPLE events/ && !n { n = $3 } END { print n }' >samples
}

# report_of RECORDING [FLAG...]
report_of() {
	bounded perf report --stdio -i "$@" | wc -l >lines
}

# The seconds are in `seconds`, and the number of samples beside the recording.
report_profile() {
	echo "seconds $(<seconds)"
	# shellcheck disable=SC2154
	echo "million_samples $(calculate "$(<"$inputs/samples") / 1e6")"
}
