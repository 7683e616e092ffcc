# shellcheck shell=bash
# What the daemon asks of a tracer's driver, as strace sees it.

STRACE=(strace -f -qq -v -X raw --seccomp-bpf -e trace=perf_event_open -e signal=none -e status=successful)

# The fields in which a tracer's attr may differ from perf's.
ALLOWED_DIFFERENCES=(
	aux_watermark # follows the ring's size, and the daemon's default ring is larger
	inherit       # means nothing on an event that covers a whole CPU
	read_format   # how the program reads its own counts, which the driver never sees
	watermark     # with the next two: when the data ring wakes its reader, which the driver never sees
	wakeup_events
	wakeup_watermark
)

pmu_type() {
	printf '%#x' "$(<"/sys/bus/event_source/devices/$1/type")"
}

# attr_fields: from strace's lines to one name=value a line
attr_fields() {
	sed 's/^[^{]*{//; s/}.*//; s| /\*[^*]*\*/||g; s/, /\n/g'
}

# last_attr LOG PMU
last_attr() {
	grep -F "{type=$(pmu_type "$2")," "$1" | tail -n 1 | attr_fields
}

# attr_field PMU NAME, of the last event that the daemon opened
attr_field() {
	last_attr daemon.log "$1" | sed -n "s/^$2=//p"
}

comparable_attr() {
	last_attr "$1" intel_pt | grep -vE "^($(IFS='|' && echo "${ALLOWED_DIFFERENCES[*]}"))="
}

# The kinds of sideband record that any dummy event asks for.
sideband_kinds() {
	grep -E '\{type=0x1, size=[^,]*, config=0x9,' "$1" | attr_fields |
		grep -xE '(mmap|mmap2|comm|comm_exec|task|context_switch|sample_id_all)=1' | sort -u
}

mount_under_strace() {
	use_driver "$1"
	# shellcheck disable=SC2034
	LAUNCHER=("${STRACE[@]}" -o daemon.log)
	mount_tracefs
}

# expect_attrs_of_perf EVENT
expect_attrs_of_perf() {
	"${STRACE[@]}" -o perf.log perf record -q -N -B --no-bpf-event --synth=no -a -e "$1" -o perf.data true
	control "$1"
	control clear
	comparable_attr perf.log >wanted
	comparable_attr daemon.log >opened
	expect_same_lines wanted opened
	sideband_kinds perf.log >wanted
	sideband_kinds daemon.log | grep -Fxf wanted >opened
	expect_same_lines wanted opened
}

test_pt_is_opened_as_perf_opens_it() {
	mount_under_strace pt
	expect_attrs_of_perf intel_pt//u
	expect config "$(attr_field intel_pt config)" = 0x300e601
	expect_attrs_of_perf intel_pt/cyc=1,cyc_thresh=2,mtc_period=6,noretcomp/u
}

test_pt_defaults_follow_the_caps_of_an_older_cpu() {
	mount_under_strace pt-broadwell
	expect_attrs_of_perf intel_pt//u
	refused 'intel_pt/cyc=1/u' 'No such device|Invalid argument'
	expect_logged psb_cyc
}

test_a_pt_term_that_the_cpu_lacks_is_refused_by_name() {
	mount_with_tracer pt cpu-clock
	refused 'intel_pt/ptw=1/u' 'No such device|Invalid argument'
	expect_logged ptwrite
	refused 'intel_pt/mtc_period=2/u' 'No such device|Invalid argument'
	expect_logged 'mtc_period.*0,? ?3,? ?6(,| or| and)* ?9'
	refused 'intel_pt/no_such_term=1/u' 'Invalid argument'
	expect_field counters cpu-clock -gt 0
}

test_a_newer_cpu_takes_the_terms_that_it_has() {
	local ptwrite=$((1 << 12))
	mount_with_tracer pt-sapphire 'intel_pt/ptw=1/u'
	expect "PTWEn in the control register" $(($(model 1 ctl) & ptwrite)) -eq "$ptwrite"
}

test_an_address_filter_is_resolved_from_a_symbol() {
	local program=/run/payload/bin/pt-subject address size base
	# Code in a position-independent program lies at the file offset that equals its address.
	read -r address size _ < <(nm -S "$program" | grep ' walk$')
	start_subject cpu=1 wait wait
	IFS=- read -r base _ <"/proc/$SUBJECT/maps"
	mount_with_tracer pt "target pid $SUBJECT; intel_pt//u"
	control "filter intel_pt//u filter walk @ $program"
	resume_subject
	expect "the range's start" $(($(model 1 range_start))) -eq $((0x$base + 0x$address))
	expect "its last byte" $(($(model 1 range_end))) -eq $((0x$base + 0x$address + 0x$size - 1))
	refused "filter intel_pt//u filter no_such_function @ $program" 'Invalid argument'
}

test_spe_takes_its_defaults_and_filters_from_sysfs() {
	mount_under_strace spe
	control 'arm_spe//'
	expect "the default period" "$(attr_field arm_spe_0 sample_period)" -eq 1024
	expect "timestamps" $(($(attr_field arm_spe_0 config) & 1)) -eq 1
	control 'arm_spe/load_filter=1,store_filter=1,min_latency=50,period=4096/'
	expect "the period" "$(attr_field arm_spe_0 sample_period)" -eq 4096
	expect "the operation filters" $(($(attr_field arm_spe_0 config) >> 32)) -eq 6
	expect "the latency in the filter's register" "$(model 1 latency)" -eq 50
}
