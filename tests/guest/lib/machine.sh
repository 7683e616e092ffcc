# shellcheck shell=bash
# Changes to the machine, which are safe only in a guest.

# use_tracer MODEL[,MODEL]: see module/models.c
use_tracer() {
	busybox insmod /run/payload/test_pmu.ko "models=$1"
}

# mount_with_tracer MODEL COMMANDS [OPTIONS]
mount_with_tracer() {
	use_tracer "$1"
	mount_tracefs "${3:-}"
	control "$2"
}

# flag_next_write truncated|partial|collision...
flag_next_write() {
	local -A bit=([truncated]=1 [partial]=4 [collision]=8)
	local name flags=0
	for name; do
		flags=$((flags | ${bit[$name]}))
	done
	echo "$flags" >/sys/module/test_pmu/parameters/next_flags
}

# set_online CPU 0|1
set_online() {
	echo "$2" >"/sys/devices/system/cpu/cpu$1/online"
}

set_paranoid() {
	echo "$1" >/proc/sys/kernel/perf_event_paranoid
}

unload_tracer() {
	local module
	for module in test_pmu real_{pt,spe,bts}; do
		[[ ! -d /sys/module/$module ]] || busybox rmmod "$module" 2>/dev/null || return
	done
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
