/* The attrs that ask for the LBR. The masks are spelt as numbers, from the kernel's ABI. */
#include "tests/unit/machines.h"

#define TYPE_SAVE 0x10000
#define USER 1
#define KERNEL 2

UnitTest(lbr, each_kind_of_branch_has_its_bits)
{
	static const struct {
		const char *kinds;
		uint64_t bits;
	} cases[] = { { "any", 0x8 },    { "call", 0x10 },       { "return", 0x20 },
		      { "cond", 0x400 }, { "indirect", 0x1040 }, { "call,return", 0x30 } };

	intel_machine();
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		const struct perf_event_attr *attr = attr_of(text("branches %s; sample cycles", cases[i].kinds));

		assert_hex(attr->branch_sample_type, cases[i].bits | TYPE_SAVE | USER | KERNEL);
		check(attr->sample_type & PERF_SAMPLE_BRANCH_STACK, "samples lack the branches");
	}
}

UnitTest(lbr, branches_follow_the_events_levels_and_only_sampled_hardware_events_get_them)
{
	intel_machine();
	assert_hex(attr_of("branches any; target pid 1; sample cycles:u")->branch_sample_type, 0x8 | TYPE_SAVE | USER);
	assert_hex(attr_of("branches any; levels kernel; sample cycles")->branch_sample_type, 0x8 | TYPE_SAVE | KERNEL);
	assert_hex(attr_of("branches any; cycles")->branch_sample_type, 0);
	assert_hex(attr_of("branches any; sample cycles,cpu-clock")->branch_sample_type, 0);
}

UnitTest(lbr, a_call_stack_is_asked_for_as_perf_asks)
{
	const uint64_t both = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK;

	intel_machine();
	assert_hex(attr_of("stack lbr; sample cycles")->branch_sample_type, 0x2c801);
	assert_hex(attr_of("sample cycles/call-graph=lbr/")->sample_type & both, both);
	assert_hex(attr_of("stack lbr; sample cycles,cpu-clock")->sample_type & both, PERF_SAMPLE_CALLCHAIN);
}

UnitTest(lbr, conflicts_are_explained)
{
	intel_machine();
	assert_has(plan_refused(EINVAL, "stack lbr; branches any; sample cycles"), "not both");
	assert_has(plan_refused(EINVAL, "stack lbr; levels kernel; sample cycles"), "user level");
	assert_has(plan_refused(EINVAL, "branches any; sample cycles/call-graph=lbr/"), "not both");
	assert_has(plan_refused(EINVAL, "stack lbr; sample cycles:k"), "user level");
	assert_has(plan_refused(ENODEV, "branches any; sample cpu-clock"), "hardware event");
}
