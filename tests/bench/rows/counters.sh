# shellcheck shell=bash disable=SC2034,SC2154
# The same group that tools/bare-fuse.c opens.

: "${READS:=20000}"
title="$READS readings of a group of 8 counters from an open file, beside a bare FUSE server"
group=page-faults,context-switches,cpu-migrations,minor-faults,major-faults,alignment-faults,emulation-faults,dummy

measure() {
	reread "$1" "$READS" >each
	echo "us_per_reading $(<each)"
	unmount
}

ours() {
	mount_tracefs
	echo "cpus 0; {$group}" >trace/control
	measure trace/cpu0/counters
}

peer() {
	mount_bare
	measure trace/counters
}
