# shellcheck shell=bash
# Mounting as an administrator does, and sharing a tracer with other tools.

test_mount_finds_the_installed_program() {
	use_driver pt
	mkdir t
	mount -t fuse.tracefs none t
	expect_match "the mount table" "$(grep " $PWD/t " /proc/self/mounts)" 'fuse\.tracefs .*nosuid,nodev'
	control 'intel_pt//u'
	play -c 3 pt 0 10
	control stop
	play -p pt 0 10 | cmp - t/cpu3/pt.bin
	umount t
}

test_an_fstab_line_mounts_and_applies_its_config() {
	use_driver spe
	mkdir t
	echo 'arm_spe//' >config
	echo "tracefs $PWD/t fuse.tracefs config=$PWD/config,memory=64M 0 0" >fstab
	mount -T fstab "$PWD/t"
	expect_field status state = running
	expect_field status memory_bytes -le $((64 << 20))
	umount t
}

test_tracepoints_work_where_the_kernels_tracefs_is_not_mounted() {
	[[ ! -e /sys/kernel/tracing/events ]] || fail "the kernel's tracefs is mounted"
	mount_tracefs
	control sched:sched_process_exec
	/bin/true
	/bin/true
	expect_field counters sched:sched_process_exec -eq 2
}

test_the_default_events_include_the_tracer() {
	mount_with_tracer pt events
	expect "bytes traced" "$(play -l -c 3 pt 0 1)" -eq 1018
	control stop
	play -p pt 0 1 | cmp - t/cpu3/pt.bin
}

test_only_the_tracer_that_exists_has_files() {
	mount_with_tracer spe 'arm_spe//'
	expect "raw files" "$(echo t/cpu0/*.bin)" = t/cpu0/spe.bin
	expect_match "opening pt.bin" "$(cat t/cpu0/pt.bin 2>&1)" 'No such device'
	refused 'intel_pt//u' 'No such device'
}

is_perf_tracing() {
	[[ $(play -l -c 2 pt 0 1) == 1018 ]]
}

test_a_tracer_held_by_perf_is_busy_and_neither_side_is_harmed() {
	local perf
	mount_with_tracer pt cpu-clock
	perf record -q -N -B --no-bpf-event --synth=no -e intel_pt//u -C 2 -o perf.data &
	perf=$!
	await is_perf_tracing
	refused 'intel_pt//u' 'Device or resource busy'
	expect_logged '[Cc][Pp][Uu] ?2'
	expect_field status state = running
	expect_field counters cpu-clock -gt 0
	control 'cpus 0-1,3; intel_pt//u'
	play -c 2 pt 1 9
	play -c 3 pt 50 10
	kill -TERM "$perf"
	wait "$perf" || true
	control stop
	play -p pt 50 10 | cmp - t/cpu3/pt.bin
	expect "PSB packets that perf kept" "$(perf script -D -i perf.data | grep -c ' PSB$')" -eq 10
}

test_the_tracer_is_free_as_soon_as_it_is_cleared_or_replaced() {
	mount_with_tracer pt 'intel_pt//u'
	control 'intel_pt//u'
	control 'intel_pt/cyc=1/u'
	control "target pid $BASHPID"
	control 'target all'
	control clear
	unload_tracer || fail "an event is still open"
}

test_a_refused_change_leaves_the_tracer_running() {
	mount_with_tracer pt 'intel_pt//u'
	follow cpu3/pt.bin got
	play -c 3 pt 0 5
	refused 'intel_pt/cyc=1/u,cycles' 'No such device'
	play -c 3 pt 5 5
	control stop
	wait "$READER"
	play -p pt 0 10 | cmp - got
}
