# shellcheck shell=bash
# Changes to the machine, which are safe only in a guest.

# set_online CPU 0|1
set_online() {
	echo "$2" >"/sys/devices/system/cpu/cpu$1/online"
}

set_paranoid() {
	echo "$1" >/proc/sys/kernel/perf_event_paranoid
}

restore_machine() {
	local online warned=512 died=128
	for online in /sys/devices/system/cpu/cpu*/online; do
		echo 1 >"$online"
	done
	set_paranoid 3
	(await unload_tracer) || return
	if (($(</proc/sys/kernel/tainted) & (warned | died))); then
		echo "the kernel has printed a warning"
		busybox dmesg -c | tail -n 60
		return 1
	fi
}
