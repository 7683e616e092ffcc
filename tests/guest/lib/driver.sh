# shellcheck shell=bash
# The kernel's own trace drivers on models of their hardware, and the numbered units of work that they trace.

# For each variant: its module, the tracer's event, its file, and the module's parameters.
declare -gA VARIANTS=(
	[pt]='real_pt intel_pt pt.bin generation=skylake'
	[pt-broadwell]='real_pt intel_pt pt.bin generation=broadwell'
	[pt-sapphire]='real_pt intel_pt pt.bin generation=sapphire'
	[spe]='real_spe arm_spe spe.bin'
	[spe-padded]='real_spe arm_spe spe.bin record=40 align=4'
	[spe-cutting]='real_spe arm_spe spe.bin record=40 cuts=1'
	[spe-clusters]='real_spe arm_spe spe.bin clusters=0x1,0xc'
	[bts]='real_bts intel_bts bts.bin'
	[etm]='stand_in_etm cs_etm etm.bin'
)

# use_driver VARIANT [PARAMETER=VALUE...]: leaves the tracer's event in TRACER, and its file's name in TRACE_FILE.
use_driver() {
	local words
	read -r -a words <<<"${VARIANTS[$1]:?no such variant}"
	# shellcheck disable=SC2034
	TRACER=${words[1]} TRACE_FILE=${words[2]}
	busybox insmod "/run/payload/${words[0]}.ko" "${words[@]:3}" "${@:2}"
}

# mount_with_tracer VARIANT COMMANDS [OPTIONS]
mount_with_tracer() {
	use_driver "$1"
	mount_tracefs "${3:-}"
	control "$2"
}

# Fails while an event is open.
unload_tracer() {
	local module
	for module in real_{pt,spe,bts} stand_in_etm; do
		[[ ! -d /sys/module/$module ]] || busybox rmmod "$module" 2>/dev/null || return
	done
}

# produce CPU UNITS: does that many units now, as this shell. They are lost if the tracer is off or its ring is full.
produce() {
	echo "$1 units $2" >/proc/model
}

# produce_paced CPU UNITS: each unit waits until the tracer is on and the daemon has caught up, so none need be lost.
produce_paced() {
	echo "$1 paced $2" >/proc/model || fail "the tracer of CPU $1 stayed off or without room: $(</proc/model)"
}

# set_rate CPU UNITS: a timer does up to that many units every millisecond, until the rate is 0 again.
set_rate() {
	echo "$1 rate $2" >/proc/model
}

# cause CPU vmx|collision|cut: see model_cause() in each model.
cause() {
	echo "$1 $2" >/proc/model
}

# model CPU KEY: every model has on, offered (the next unit's number), units (those written), bytes and interrupts.
model() {
	local pattern="cpu$1( [a-z_]+=[0-9a-fx]+)* $2=([0-9a-fx]+)"
	[[ $(</proc/model) =~ $pattern ]] || fail "the model has no $2 for CPU $1"
	echo "${BASH_REMATCH[2]}"
}

# model_is CPU KEY OPERATOR VALUE
model_is() {
	test "$(model "$1" "$2")" "$3" "$4"
}

tracer_is_on() {
	model_is "$1" on -eq 1
}

tracer_is_off() {
	model_is "$1" on -eq 0
}

# is_jammed CPU: offers more work, and succeeds once the tracer stands still and the daemon has no room to empty its ring.
# That takes a backlog which nobody reads.
is_jammed() {
	local units
	units=$(model "$1" units)
	produce "$1" 2000
	model_is "$1" units -eq "$units" && is_backlog_full "$1"
}

# The daemon leaves trace in the ring, even when asked for its statistics, only if it has nowhere to put it.
is_backlog_full() {
	local tail
	tail=$(field "cpu$1/stats" aux_tail)
	nap 0.5
	field_is "cpu$1/stats" aux_tail -eq "$tail" &&
		(($(field "cpu$1/stats" aux_head) - tail > $(field "cpu$1/stats" aux_size) / 2))
}

# scan FILE: leaves the totals of tools/stamps.c in the array STAMPS, and all that it printed in the file "scanned".
scan() {
	local key value
	declare -gA STAMPS=()
	stamps <"$1" >scanned
	while read -r key value; do
		STAMPS[$key]=$value
	done <scanned
}

# expect_newest_unit FILE CPU: the stream ends with the last unit that was done on that CPU.
expect_newest_unit() {
	scan "$1"
	expect "the last unit in $1" "${STAMPS[last]}" -eq $(($(model "$2" offered) - 1))
}

# expect_every_written_unit FILE CPU: whatever the hardware lost, the daemon lost nothing that reached the ring.
expect_every_written_unit() {
	scan "$1"
	expect "units in $1" "${STAMPS[units]}" -eq "$(model "$2" units)"
}

# expect_unbroken FILE CPU [UNITS]: it ends with the last unit, with no jump and no stray byte, and it has that many units.
expect_unbroken() {
	expect_newest_unit "$1" "$2"
	((STAMPS[jumps] == 0 && STAMPS[junk] == 0)) || fail "$1 is broken: $(tail -n 12 scanned)"
	expect "units in $1" "${STAMPS[units]}" -eq "${3:-${STAMPS[units]}}"
}

# expect_jumps_in_gaps FILE CPU [GAPS]: FILE is that CPU's stream from the capture's start, with nothing overrun. Each
# jump must be forward, and have a row of GAPS whose offset lies between the units on its two sides. No stop may have two
# rows. A row needs no jump, because there may have been no work while the tracer was off.
expect_jumps_in_gaps() {
	scan "$1"
	cat "${3:-t/gaps}" >listed
	awk -v cpu="$2" -v stream="$TRACE_FILE" -f /run/payload/tests/guest/lib/jumps.awk listed scanned >&2 ||
		fail "$(tail -n 20 scanned listed)"
}
