# shellcheck shell=bash disable=SC2034,SC2154
# The AUX ring's way to a reader, as fast as it goes.

: "${AUX_MB:=4000}"
title="$AUX_MB MiB of pt.bin from a producer in memory, beside a bare FUSE server"

prepare() {
	local pmus=sys/bus/event_source/devices
	mkdir -p $pmus/intel_pt sys/devices
	ln -s /sys/devices/system sys/devices/system
	ln -s /sys/bus/event_source/devices/software $pmus/software
	echo 4242 >$pmus/intel_pt/type
}

take() {
	bounded dd bs=1M count="$1" iflag=fullblock of=/dev/null status=none
}

# The first read empties the backlog that built up before it.
measure() {
	{
		take 128
		timed seconds take "$AUX_MB"
	} <"$1"
	echo "GB_per_s $(calculate "$AUX_MB * 1048576 / $(<seconds) / 1e9")"
}

ours() {
	TRACEFS=tracefs-memory-pt mount_tracefs -o "sysfs=$inputs/sys"
	echo 'cpus 0; intel_pt//u' >trace/control
	measure trace/cpu0/pt.bin
	[ "$(value trace/cpu0/stats complete)" = 1 ]
	unmount
}

peer() {
	mount_bare
	measure trace/pt.bin
	unmount
}
