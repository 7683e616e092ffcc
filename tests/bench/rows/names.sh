# shellcheck shell=bash disable=SC2034,SC2154
# Both sides are tracefs. The peer has a tenth of the work, so a ratio of 10 is linear.

title="reading samples with 60,000 mappings or 1,000 JITs, beside a tenth of them"

# time_samples MODE COUNT
time_samples() {
	local start
	(
		echo "clear; target self; onexec on; sample cpu-clock:u" >trace/control
		exec odd-tasks "$1" "$2" </dev/null >/dev/null
	)
	echo stop >trace/control
	# Until then a reader checks whether the maps have grown.
	sleep 1
	start=$EPOCHREALTIME
	cat trace/samples >/dev/null
	echo "ms_for_$1 $(calculate "($EPOCHREALTIME - $start) * 1000")"
	find /tmp -maxdepth 1 -ignore_readdir_race -name 'perf-*.map' -newer began -exec grep -lZ ' compiled_999$' {} + | xargs -0r rm
}

# scaled TENTHS
scaled() {
	mkdir trace
	touch began
	"$TRACEFS" none trace
	time_samples mappings $((6000 * $1))
	time_samples jits $((100 * $1))
	unmount
}

ours() {
	scaled 10
}

peer() {
	scaled 1
}
