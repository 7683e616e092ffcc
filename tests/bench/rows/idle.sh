# shellcheck shell=bash disable=SC2034,SC2154
# The cost of being left on: a mount with no events, and then a 99 Hz profile while one CPU is busy.

title="an idle mount and a 99 Hz profile, $DURATION s each, beside perf record -F 99"

# scheduled COLUMN: a column of schedstat, summed over the recorder's threads. 1 is CPU time in ns, 3 is turns on a CPU.
scheduled() {
	cat "/proc/$(<pid)"/task/*/schedstat | awk -v column="$1" '{ sum += $column } END { printf "%.0f\n", sum }'
}

# watch_during LABEL COMMAND...
watch_during() {
	local ns turns
	sleep 0.3
	ns=$(scheduled 1) turns=$(scheduled 3)
	"${@:2}"
	echo "$1_cpu_us_per_s $(calculate "($(scheduled 1) - $ns) / 1000 / $DURATION")"
	echo "$1_wakeups_per_s $(calculate "($(scheduled 3) - $turns) / $DURATION")"
	echo "$1_resident_MB $(calculate "$(value "/proc/$(<pid)/status" VmRSS:) * 1024 / 1e6")"
}

watch_profile() {
	watch_during profile workload hot="$(calculate "int($DURATION * 1000)")"
}

ours() {
	mount_tracefs
	watch_during idle sleep "$DURATION"
	echo 'mode overwrite; sample cpu-clock/freq=99/' >trace/control
	watch_profile
	unmount
	echo "cpu_ms_start_to_exit $(calculate "$(cpu_seconds) * 1000")"
}

peer() {
	perf_record -F 99 -e cpu-clock -o run.data &
	await test -e recording
	watch_profile
	finish_perf
	echo "cpu_ms_start_to_exit $(calculate "$(cpu_seconds) * 1000")"
}
