# shellcheck shell=bash disable=SC2034,SC2154
# A paced producer, drained to a file.

: "${RING:=8M}"

# The records of a file-format perf.data, or of perf's folder of them, as count-samples wants them.
records_of() {
	local offset size
	head -c 16 /dev/zero
	if [ -d "$1" ]; then
		cat "$1"/data.*
		return
	fi
	read -r offset size < <(od -An -t u8 -j 40 -N 16 "$1")
	dd if="$1" bs=1M iflag=skip_bytes,count_bytes skip="$offset" count="$size" status=none
}

# The next run must not share the disk with this file's write-back, or with its removal.
report_file() {
	records_of "$1" | count-samples >got
	rm -r "$1"
	sync --file-system .
	report_transfer
}

ours() {
	mount_tracefs -o "spool=$PWD"
	echo "ring $RING; stack dwarf,8192; spool run; sample $EVENT" >trace/control
	produce "$DISK_MB_PER_S" "$DURATION"
	echo stop >trace/control
	await is_file_finished
	unmount
	report_file run.0001.data
}

is_file_finished() {
	[ -z "$(find "/proc/$(<pid)/fd" -lname '*.data')" ]
}

peer() {
	perf_record -m "$RING" --call-graph dwarf,8192 -e "$EVENT" ${PERF_DISK_FLAG:+"$PERF_DISK_FLAG"} -o run.data &
	await test -e recording
	produce "$DISK_MB_PER_S" "$DURATION"
	finish_perf
	report_file run.data
}

# Prints the flag with which perf loses least, to the nearest percent, and then costs least.
best_perf_flag() {
	for flag in '' --aio --threads; do
		PERF_DISK_FLAG=$flag PATIENCE=$(calculate "$DURATION + 15") apart peer >trial &
		wait $! || continue
		printf '%.0f %s %s\n' "$(value trial lost_percent)" "$(value trial cpu_s_per_GB)" "$flag"
	done | sort -k1,1g -k2,2g | awk 'NR == 1 { print $3 }'
}

# For as long as a run, since a disk with a cache takes its first gigabyte much faster than the rest.
write_zeros() {
	timeout "$DURATION" dd if=/dev/zero of=zeros bs=1M oflag=direct status=none || [ $? -eq 124 ]
}

prepare() {
	local dd_rate
	timed seconds write_zeros
	dd_rate=$(calculate "int($(stat -c %s zeros) / 1e6 / $(<seconds))")
	rm zeros
	: "${DISK_MB_PER_S:=$((dd_rate * 8 / 10))}" "${PERF_DISK_FLAG=$(best_perf_flag)}"
	title="$DISK_MB_PER_S MB/s for $DURATION s to a disk where dd writes $dd_rate, beside perf record $PERF_DISK_FLAG -o FILE"
}
