# shellcheck shell=bash
# A newer perf than Debian's reads our streams and files as that one does. 6.3 to 6.5 find a stream's ids elsewhere.
# fetch: perf conda linux-perf=6.3

# expect_agree FILE ARGUMENT...: both print the same, and something. A .pipe goes through a pipe.
expect_agree() {
	local perf input=$1
	[[ $1 != *.pipe ]] || input=-
	for perf in perf "$FETCHED/perf/bin/perf"; do
		HOME=$PWD "$perf" "${@:2}" -i "$input" < <(cat "$1") | sed '/^#/d; /^$/d' >"${perf//\//_}.out"
	done
	expect_same_lines perf.out "${perf//\//_}.out"
}

test_streams_snapshots_spools_and_copies_read_alike() {
	needs_fetched perf
	mkdir spool copy
	mount_at mnt "spool=$PWD/spool"
	(echo 'target self; onexec on; stack fp; spool run; sample cpu-clock:u,page-faults:u' >mnt/control &&
		exec workload hot=100 cool=50)
	echo stop >mnt/control
	mkdir mnt/snapshots/s
	cat mnt/perf.data >live.pipe
	cp mnt/snapshots/s/perf.data snapshot.data
	samples=$(tail -n +2 mnt/samples | wc -l)
	umount mnt
	"$TRACEFS" live.pipe copy
	for file in live.pipe snapshot.data spool/run.0001.data copy/perf.data; do
		expect_agree "$file" script -G -F tod,comm,tid,cpu,time,event,ip,sym
		expect "samples in $file" "$(wc -l <perf.out)" -eq "$samples"
		expect_agree "$file" report --stdio --no-children -g none --sort socket,sym
		grep -E ' [0-9]{3} +\[\.\] hot_loop' perf.out
	done
	expect_agree snapshot.data buildid-list
	note "$("$FETCHED/perf/bin/perf" version), $samples samples"
}

test_it_follows_a_live_stream_to_which_an_event_is_added() {
	needs_fetched perf
	mount_at mnt
	echo "target pid $BASHPID; inherit on; sample cpu-clock:u" >mnt/control
	"$FETCHED/perf/bin/perf" script -F comm,event -i - <mnt/perf.data >followed &
	workload hot=300
	await grep -q 'workload .*cpu-clock:u' followed
	echo 'add page-faults:u/period=1/' >mnt/control
	workload hot=10
	echo stop >mnt/control
	wait $!
	grep -q 'workload .*page-faults' followed
}
