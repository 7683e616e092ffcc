# shellcheck shell=bash
# Sampled hardware events, through every view and summary. An instruction takes 8 cycles, and a cycle 1 ns.

# folded_sum FOLDER [REGEX]: the samples in the stacks that match
folded_sum() {
	awk -v stack="${2:-.}" '$0 ~ stack { n += $NF } END { print n + 0 }' "$1/folded"
}

# copy_files FROM TO: every file of a stopped instance, found by listing it. Only an absent tracer's may refuse.
copy_files() {
	local path paths=()
	for path in "$1"/*; do
		# A live `notices` has no end.
		[[ $path == t/@(instances|snapshots|notices) ]] || paths+=("$path")
	done
	mkdir "$2"
	cp -r "${paths[@]}" "$2" 2>refusals || true
	! grep -v 'No such device$' refusals || fail "a file of $1 cannot be read"
}

# expect_views FOLDER SAMPLES: each view has that many samples of "hw", nearly all of them in hot_loop
expect_views() {
	local hot
	expect "rows of $1/samples" "$(grep -c $'\thw\t' "$1/samples")" -eq "$2"
	expect "rows of $1/*/samples" "$(cat "$1"/*/samples | grep -c $'\thw\t')" -eq "$2"
	expect "the total of $1/folded" "$(folded_sum "$1")" -eq "$2"
	expect "samples in $1/timeline.json" "$(grep -c '"name":"hw","cat":"sample"' "$1/timeline.json")" -eq "$2"
	expect_match "$1/flame.svg" "$(<"$1/flame.svg")" "hw: $2 samples .*hot_loop"
	busybox zcat <"$1/profile.pb.gz" >profile
	grep -qa hot_loop profile || fail "$1/profile.pb.gz lacks hot_loop"
	grep -q $'/spin\t[0-9a-f]*\t1\t-$' "$1/dsos" || fail "$1/dsos lacks spin: $(<"$1/dsos")"
	hot=$(folded_sum "$1" '^spin;(.*;)?hot_loop ')
	expect_within "samples in hot_loop" "$hot" "$2" 2
}

test_the_default_set_draws_the_hot_function_from_cycles() {
	local hot own cycles line
	taskset -p 2 "$BASHPID" >/dev/null
	mount_tracefs
	start_waiting spin 800000000 1
	control events
	resume_subject
	control stop
	expect_match flame.svg "$(<t/flame.svg)" 'cycles: [1-9][0-9]* samples .*hot_loop'
	hot=$(folded_sum t '^spin;(.*;)?hot_loop ')
	note "$hot samples"
	# The loop takes 6.4 s, so that the few periods in which the kernel finds the rate of 99 Hz weigh little.
	expect_within "samples in hot_loop" "$hot" 634 25
	own=t/where/pid=$SUBJECT,event=cycles
	cycles=$(awk -F '\t' '$9 == "hot_loop" { n += $7 } END { printf "%.0f", n }' t/samples)
	expect_within "the periods in hot_loop" "$cycles" 6400000000 3
	expect "the top of report" "$(sed -n 2p "$own/report" | cut -f 3,5,6 | tr '\t' ' ')" = "$cycles $hot hot_loop"
	line=$(grep -n 'subs %0' /run/payload/tests/guest/tools/spin.c | cut -d : -f 1)
	expect_match "the top of lines" "$(sed -n 2p "$own/lines" | cut -f 2-4 | tr '\t' ' ')" "^$cycles .*/spin.c:$line hot_loop\$"
	expect "samples by symbol=" "$(folded_sum t/where/symbol=hot_loop,cpu=1)" -eq "$(folded_sum t ';hot_loop[; ]')"
	expect "samples on the other CPU" "$(folded_sum t/where/symbol=hot_loop,cpu=0)" -eq 0
}

test_every_view_has_the_known_samples_live_in_a_snapshot_and_in_a_recording() {
	local samples counted
	taskset -p 2 "$BASHPID" >/dev/null
	mount_tracefs
	start_waiting spin 50250000 1
	control "target pid $SUBJECT; stack fp; instructions/period=500000,name=hw/u"
	resume_subject
	control stop
	samples=$(field stats samples)
	counted=$(awk '$1 == "hw" { print $3 }' t/counters)
	note "$counted instructions"
	# QEMU has one count of instructions for all its CPUs, so whatever CPU 0 does meanwhile is added to the loop's.
	expect instructions "$counted" -ge 50250000
	expect_within instructions "$counted" 50250000 5
	expect samples "$samples" -eq $((counted / 500000))
	mkdir t/snapshots/s
	copy_files t live
	copy_files t/snapshots/s frozen
	unmount_tracefs
	tracefs -f frozen/perf.data "$PWD/t" &
	# shellcheck disable=SC2034
	DAEMON=$!
	await is_mounted
	copy_files t recorded
	expect_views live "$samples"
	expect_views frozen "$samples"
	expect_views recorded "$samples"
}

# Debian's arm64 kernel lists no _text, and perf names nothing in the kernel unless it finds the symbol that we give.
test_the_kernel_and_its_modules_are_named_by_symbols_that_it_lists() {
	local reference i
	taskset -p 2 "$BASHPID" >/dev/null
	mount_tracefs
	control 'cpus 1; cycles/period=200003/k'
	# The root is shared over 9p, whose code is in modules.
	for i in {1..1000}; do
		test ! -e "/usr/absent-$i"
	done
	control stop
	cat t/samples >samples
	reference=$(grep -ao -m 1 'kernel.kallsyms]_s\?text' t/perf.data)
	grep -q " ${reference#*]}\$" /proc/kallsyms || fail "kallsyms lacks the symbol of [$reference"
	note "[$reference"
	# From Linux 6.4 on, a module that took all of its listed size would swallow its neighbours.
	awk '{ print "[" $1 "]" }' /proc/modules | sort >listed
	cut -f 1 t/dsos | grep -xFf listed | sort >mapped
	expect_same_lines listed mapped
	expect "samples named in 9pnet" "$(grep -c $'\tp9[a-z_]*\t\\[9pnet\\]' samples)" -gt 0
	note "$(grep -c '\[9pnet\]' samples) of $(field stats samples) samples in 9pnet"
	grep -q $'\t[a-z_]*\t\\[kernel.kallsyms\\]' samples || fail "no sample names a function of the kernel"
}
