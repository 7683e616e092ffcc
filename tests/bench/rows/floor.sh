# shellcheck shell=bash disable=SC2034,SC2154
# The `stream` row against the least that any FUSE server with a backlog could spend on it.

: "${MB_PER_S:=1000}"
title="$MB_PER_S MB/s for $DURATION s to a reader, beside a bare FUSE server"

prepare() {
	mkdir tracing
	mount -t tracefs none tracing
	cat "tracing/events/${EVENT/://}/id" >id
	umount tracing
}

ours() {
	tracefs_to_reader 'stack dwarf,8192' produce "$MB_PER_S" "$DURATION"
	report_transfer
}

peer() {
	mount_bare "$(<"$inputs/id")"
	charged count-samples >got <trace/perf.data &
	local reader=$!
	produce "$MB_PER_S" "$DURATION"
	touch finished
	wait $reader
	unmount
	report_transfer
}
