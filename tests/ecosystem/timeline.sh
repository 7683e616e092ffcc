# shellcheck shell=bash
# timeline.json in Perfetto, speedscope and Chromium's DevTools.
# fetch: viztracer conda viztracer=0.17.1 python=3.11
# fetch: speedscope npm speedscope@1.25.0

# shellcheck source=tests/ecosystem/lib/viewers.sh
. "$SOURCE/tests/ecosystem/lib/viewers.sh"

# show NAME FOLDER: all three must load its timeline without a complaint, and agree on how the slices nest. Perfetto's
# are left in ./slices, and Perfetto stays open.
show() {
	cat "$2/timeline.json" >timeline.json
	devtools "$1"
	devtools_slices | sort >in-devtools
	speedscope "$1"
	speedscope_slices | sort -u >in-speedscope
	perfetto "$1"
	perfetto_slices >slices
	sort slices >sorted
	expect_same_lines sorted in-devtools
	# speedscope joins two calls of one function if no time lies between them.
	sort -u slices >sorted
	expect_same_lines sorted in-speedscope
}

# Mounts the trace of two processes that swap their CPUs every few microseconds.
mount_trace() {
	[ "$(uname -m)" = x86_64 ] || skip "it needs an x86-64 CPU"
	cc -O2 -o subject "$SOURCE/tests/pt/subject.c"
	"$SOURCE/tests/pt/log-program" truth 1000000 ./subject
	log-to-pt -t -c 2 -s 997 truth/path run.data
	mkdir mnt
	"$TRACEFS" run.data mnt
}

test_traced_calls_nest_as_in_the_table() {
	open_viewers
	mount_trace
	show calls mnt
	# No trace shows the call of a program's _start.
	awk -F '\t' '$5 == "call" && $6 != "_start" { print $6 == "-" ? "[unknown]" : $6 }' mnt/calls | sort >expected
	grep -v ' _start$' slices | cut -d ' ' -f 2- | sort >drawn
	expect_same_lines expected drawn
	expect "main's callers" "$(sql "select group_concat(a.name, ' ') from slice s, ancestor_slice(s.id) a
		where s.name = 'main' group by s.id" | tr ' ' '\n' | sort -u | xargs)" = \
		'__libc_start_call_main __libc_start_main _start'
	expect threads "$(sql 'select tid from thread where tid > 0 order by tid' | xargs)" = '1000 1001'
	expect "the switches' tracks" "$(sql "select distinct t.name from slice s join track t on track_id = t.id
		where s.name = 'on cpu1' order by 1" | xargs)" = 'subject 1000: activity subject 1001: activity'
	note "$(wc -l <slices) slices"
}

test_a_range_and_a_function_of_a_trace_nest_too() {
	open_viewers
	mount_trace
	local from to
	read -r from to < <(awk '$3 == 1000 && $6 == "compare" && ++n % 500 == 0 { print $1 }' mnt/calls | head -2 | xargs)
	show range "mnt/where/from=$from,to=$to"
	expect "calls in the range" "$(grep -c ' compare$' slices)" -ge \
		"$(grep -c $'\tcall\tcompare\t' "mnt/where/from=$from,to=$to/calls")"
	expect_within "its length" "$(sql 'select max(ts + dur) - min(ts) from slice')" $((to - from)) 1
	show function mnt/where/symbol=tail
	expect "calls of it" "$(grep -c ' tail$' slices)" -eq "$(grep -c $'\tcall\ttail\t' mnt/calls)"
}

test_samples_make_a_flame_chart_with_waits_counters_and_marks() {
	open_viewers
	mount_at mnt
	(echo 'target self; onexec on; interval 50ms; page-faults; stack fp
		sample cpu-clock:u,off-cpu,syscalls:sys_enter_clock_nanosleep' >mnt/control &&
		exec workload hot=150 rate=20 calls=4 cool=100)
	echo 'mark <b>done</b>; stop' >mnt/control
	show samples mnt
	expect "samples in hot_loop, under its slice" "$(sql "select count(*) from slice s join slice p on s.parent_id = p.id
		where s.name = 'cpu-clock:u' and p.name = 'hot_loop' and
		extract_arg(s.arg_set_id, 'args.stack') glob '*;hot_loop'")" -eq \
		"$(awk -F '\t' '$6 == "cpu-clock:u" && $9 == "hot_loop"' mnt/samples | wc -l)"
	expect_within "the waits" "$(sql "select sum(dur) from slice where name = 'off-cpu' and category = 'wait'")" \
		"$(awk '{ n += $NF } END { printf "%.0f", n }' mnt/where/event=off-cpu/folded)" 2
	expect "a field" "$(sql "select distinct extract_arg(arg_set_id, 'args.fields.which_clock') from slice
		where name glob 'syscalls:*'")" = 1
	expect "the mark" "$(sql "select name from slice where category = 'mark'")" = '<b>done</b>'
	expect "sleeps while their counter shows none" "$(sql "select count(*) from slice s where name glob 'syscalls:*' and
		(select value from counter c join counter_track t on c.track_id = t.id where c.ts <= s.ts and t.name glob
		'syscalls:* cpu' || extract_arg(s.arg_set_id, 'args.cpu') || ' *' order by c.ts desc limit 1) < 1")" -eq 0
}

test_timed_calls_are_slices_beside_the_waits() {
	open_viewers
	cp "$(command -v slow-calls)" slow
	mount_at mnt
	(echo "target self; onexec on; stack fp; sample off-cpu; time uprobe:$PWD/slow:request; time syscalls" >mnt/control &&
		exec ./slow sleep=5 nest=10 sleep=20)
	echo stop >mnt/control
	show timed mnt
	expect "calls" "$(grep -c ' request$' slices)" -eq "$(awk '$1 == "request" { print $2 }' mnt/durations)"
	grep -x '3 syscalls:clock_nanosleep' slices
	expect "the waits' track" "$(sql "select distinct t.name glob 'slow *: activity' from slice s
		join track t on track_id = t.id where s.name = 'off-cpu' and dur > 0")" = 1
}
