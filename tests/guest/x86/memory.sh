# shellcheck shell=bash
# memory= as the kernel sees it, from a cgroup whose limit is the bound that tracefs(8) states.

test_ten_times_the_cap_in_snapshots_and_readers_stays_within_a_cgroup() {
	local group=/sys/fs/cgroup/capped cap=$((16 << 20)) allowance=$((128 << 20)) events i fd taken=0 served=0 fds=()
	echo +memory >/sys/fs/cgroup/cgroup.subtree_control
	mkdir "$group"
	echo $((cap + allowance)) >"$group/memory.max"
	# shellcheck disable=SC2016,SC2034
	LAUNCHER=(sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$group")
	mount_tracefs "memory=$cap"
	printf -v events "cs/name=%0100d/ " {1..20}
	control "interval 1ms; $events"
	head -c 1M t/intervals >/dev/null
	control stop

	# Each snapshot and each reader takes at least 1M.
	mkdir t/snapshots/s{1..160} 2>/dev/null || true
	for i in t/snapshots/*; do
		[[ ! -d $i ]] || taken=$((taken + 1))
	done
	expect "snapshots taken" "$taken" -gt 0
	expect "snapshots taken" "$taken" -le 16
	ls -l t/snapshots/*/intervals >/dev/null 2>&1 || true
	for ((i = 0; i < 320; i++)); do
		{ exec {fd}<t/intervals; } 2>/dev/null || continue
		fds+=("$fd")
		if read -rN 300 -u "$fd" 2>/dev/null; then
			served=$((served + 1))
		fi
	done
	for fd in "${fds[@]}"; do
		exec {fd}<&-
	done
	expect "readers served" "$served" -gt 10
	expect "readers served" "$served" -lt 160
	await grep -qs 'memory= is' t/error_log
	expect "the cgroup's peak" "$(<"$group/memory.peak")" -lt $((cap + allowance))
	expect "the cgroup's peak" "$(<"$group/memory.peak")" -gt "$cap"
	unmount_tracefs
	await rmdir "$group"
}
