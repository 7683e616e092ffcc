/* What is opened where, on machines of other shapes, and how it is scaled. */
#include "tests/unit/machines.h"

#include "backend/instance/fallbacks.h"
#include "backend/instance/reading.h"

UnitTest(plan, sparse_cpus_keep_their_numbers)
{
	const struct planned *planned;

	machine_with_cpus("0-1,16,127");
	assert_same(cpus_in_role(plan("cpu-clock"), ROLE_EVENTS), "0 1 16 127");
	planned = plan("cpus 16; sample cpu-clock");
	assert_same(cpus_in_role(planned, ROLE_EVENTS), "16");
	assert_same(cpus_in_role(planned, ROLE_SIDEBAND), "0 1 16 127");
	assert_has(plan_refused(ENODEV, "cpus 0-2"), "no CPU 2");
}

static void hybrid_machine(void)
{
	machine_with_cpus("0-3");
	add_pmu("cpu_core", "type=4 cpus=0-1 format/event=config:0-7 events/slots=event=0xa4");
	add_pmu("cpu_atom", "type=10 cpus=2-3 format/event=config:0-7");
}

UnitTest(plan, each_kind_of_core_uses_its_own_pmu)
{
	const struct planned *planned;

	hybrid_machine();
	planned = plan("instructions,r00c4,cpu/event=0x3c/");
	assert_hex(attr_on(planned, 1, "instructions")->config, 0x400000001);
	assert_hex(attr_on(planned, 2, "instructions")->config, 0xa00000001);
	assert_hex(attr_on(planned, 2, "instructions")->type, PERF_TYPE_HARDWARE);
	assert_hex(attr_on(planned, 1, "r00c4")->type, 4);
	assert_hex(attr_on(planned, 2, "r00c4")->type, 10);
	assert_hex(attr_on(planned, 2, "r00c4")->config, 0xc4);
	assert_hex(attr_on(planned, 3, "cpu/event=0x3c/")->type, 10);
}

UnitTest(plan, an_event_of_one_kind_of_core_is_absent_from_the_other)
{
	const struct planned *planned;

	hybrid_machine();
	assert_same(cpus_in_role(plan("cpu_atom/event=0x3c/"), ROLE_EVENTS), "2 3");
	planned = plan("{slots,cycles}");
	check(member_on(planned, 0, "slots") && !member_on(planned, 2, "slots"), "slots is on the wrong cores");
	/* The leader alone starts disabled. */
	assert_number(attr_on(planned, 0, "cycles")->disabled, ==, 0);
	assert_number(attr_on(planned, 2, "cycles")->disabled, ==, 1);
}

UnitTest(plan, cpus_any_opens_one_event_for_each_kind_of_core_however_many_cpus_there_are)
{
	const struct planned *planned;

	machine_with_cpus("0-191");
	planned = plan("cpus any; target pid 1; page-faults,{cpu-clock,cs}");
	assert_same(cpus_in_role(planned, ROLE_EVENTS), "0 0");
	check(planned->groups.items[0].any_cpu && !planned->groups.items[0].timed, "it is bound to a CPU");
	hybrid_machine();
	assert_same(cpus_in_role(plan("cpus any; target pid 1; {cycles,instructions}"), ROLE_EVENTS), "0 2");
	assert_same(cpus_in_role(plan("cpus any; target pid 1; cpu_atom/event=0x3c/"), ROLE_EVENTS), "2 3");
	assert_same(cpus_in_role(plan("cpus any; target pid 1; {cycles,cs}"), ROLE_EVENTS), "0 1 2 3");
}

static void assert_usual_events_are_unbound(void)
{
	const struct planned *planned = plan("cpus any; target pid 1; count");

	check(member_on(planned, 0, "cycles"), "it counts no cycles");
	vec_each(group, &planned->groups)
		check(group->role == ROLE_WATCH || (group->any_cpu && !group->cpu), "an event is bound to a CPU");
}

UnitTest(plan, cpus_any_counts_the_usual_events_once_on_sapphire_rapids)
{
	sapphire_rapids();
	assert_usual_events_are_unbound();
}

UnitTest(plan, cpus_any_counts_the_usual_events_once_on_zen4)
{
	zen4();
	assert_usual_events_are_unbound();
}

UnitTest(plan, cpus_any_counts_the_usual_events_once_on_graviton3)
{
	graviton3();
	assert_usual_events_are_unbound();
}

/* There both clusters have the same attr, and without a CPU the kernel would give both events to the first. */
UnitTest(plan, cpus_any_opens_a_generic_event_on_each_cpu_of_big_little)
{
	big_little_board();
	assert_same(cpus_in_role(plan("cpus any; target pid 1; cycles"), ROLE_EVENTS), "0 1 2 3 4 5 6 7");
	assert_same(cpus_in_role(plan("cpus any; target pid 1; r8"), ROLE_EVENTS), "0 4");
}

/* Whether the default set's tracer makes way when the kernel refuses the last sampled event with that errno. */
static bool tracer_makes_way(const char *script, int error)
{
	struct planned *planned = plan(script);
	struct event_group group = { 0 };
	struct error err = { .code = error };
	SCOPED_BUF(left_out);

	check(plan_tracer(&planned->config, &planned->active), "%s has no tracer", script);
	vec_each(each, &planned->groups)
		if (each->sampled)
			group.plan = *each;
	group.refusal = (struct refusal){ REFUSED_EVENT, -error, group.plan.members.items };
	return fallbacks_leave_out(&planned->config, &planned->active, &group, &err, &left_out) &&
	       !plan_tracer(&planned->config, &planned->active) && left_out.size;
}

UnitTest(plan, only_a_tracer_that_nobody_named_makes_way_for_the_lbr)
{
	const char *lbr = "events; add cycles/period=1000,call-graph=lbr/";

	intel_machine();
	check(tracer_makes_way(lbr, EBUSY), "the LBR is denied");
	check(!tracer_makes_way(lbr, EINVAL), "the tracer went for an error that is not its fault");
	check(!tracer_makes_way("events", EBUSY), "the tracer went, and nothing needs the LBR");
	check(!tracer_makes_way("cycles/period=1000,call-graph=lbr/,intel_pt//", EBUSY), "a named tracer went");
}

static void two_package_machine(void)
{
	intel_machine();
	add_pmu("power", "type=30 cpumask=0,2 format/event=config:0-7 events/energy-pkg=event=0x02 "
			 "events/energy-pkg.scale=2.3283064365386962890625e-10 events/energy-pkg.unit=Joules");
	add_pmu("uncore_imc_0", "type=31 cpumask=0,2 format/event=config:0-7");
	add_pmu("uncore_imc_1", "type=32 cpumask=0,2 format/event=config:0-7");
	add_pmu("uncore_imc_free_running_0", "type=33 cpumask=0,2 format/event=config:0-7");
}

UnitTest(plan, a_package_is_counted_once_for_each_of_its_pmus)
{
	two_package_machine();
	assert_same(cpus_in_role(plan("cycles,power/energy-pkg/"), ROLE_EVENTS), "0 0 1 2 2 3");
	assert_same(cpus_in_role(plan("imc/event=4/"), ROLE_EVENTS), "0 0 2 2");
	assert_same(cpus_in_role(plan("uncore_imc_1/event=4/"), ROLE_EVENTS), "0 2");
	assert_has(plan_refused(EINVAL, "sample power/energy-pkg/"), "cannot be sampled");
}

UnitTest(plan, a_packages_event_has_its_scale_and_neither_levels_nor_target)
{
	const struct planned *planned;
	const struct member *energy;
	struct buf value = { 0 };

	two_package_machine();
	planned = plan("levels user; target pid 1; energy-pkg");
	energy = member_on(planned, 0, "energy-pkg");
	assert_hex(energy->attr.pe.config, 2);
	assert_number(planned->groups.items[0].per_task, ==, false);
	assert_number(energy->attr.pe.exclude_kernel | energy->attr.pe.exclude_hv | energy->attr.pe.exclude_guest, ==,
		      0);
	assert_same(energy->event->unit, "Joules");
	reading_print_value(energy->event, 6 * GIB, &value);
	assert_same(buf_kept(&value), "1.500000");
}

UnitTest(plan, scaling_is_right_where_the_product_overflows_64_bits)
{
	for (int i = 0; i < 20000; i++) {
		uint64_t running = 1 + (random_u64() >> (8 + random_below(40)));
		struct counts counts = { random_u64() >> (8 + random_below(40)), running + random_below(11 * running),
					 running };
		uint64_t exact = (uint64_t)((unsigned __int128)counts.raw * counts.enabled_ns / running);

		assert_number(labs((long)(counts_scale(&counts) - exact)), <=, 1);
	}
	assert_hex(counts_scale(&(struct counts){ UINT64_MAX / 2, 3, 1 }), UINT64_MAX);
	assert_hex(counts_scale(&(struct counts){ UINT64_MAX - 1, 7, 7 }), UINT64_MAX - 1);
	assert_hex(counts_scale(&(struct counts){ 0, 1000, 0 }), 0);
}

UnitTest(plan, sysfs_terms_override_an_alias)
{
	const struct perf_event_attr *attr;

	intel_machine();
	attr = attr_of("cpu/mem-loads,ldlat=30,cmask=2,inv/upp");
	assert_hex(attr->config, 0x028001cd);
	assert_hex(attr->config1, 30);
	assert_number(attr->precise_ip, ==, 2);
	assert_number(attr->exclude_kernel, ==, 1);
	assert_has(plan_refused(EINVAL, "cpu/umsk=1/"), "umask");
	assert_has(plan_refused(EINVAL, "cpu/event=0x100/"), "8 bits");
}

/* The codes are the vendors', from the event lists in Linux's tools/perf/pmu-events. */
static const struct {
	const char *name;
	uint64_t config, config1;
} published[] = {
	{ "skl::RTM_RETIRED.ABORTED_MEM", 0x08c9, 0 },
	{ "skl::TX_MEM.ABORT_CONFLICT", 0x0154, 0 },
	{ "skl::CYCLE_ACTIVITY.CYCLES_L3_MISS", 0x020002a3, 0 },
	{ "skl::OFFCORE_REQUESTS_OUTSTANDING.L3_MISS_DEMAND_DATA_RD_GE_6", 0x06001060, 0 },
	{ "skl::MEM_TRANS_RETIRED:LOAD_LATENCY:ldlat=32:precise=2", 0x01cd, 0x20 },
	{ "spr::DSB2MITE_SWITCHES.PENALTY_CYCLES", 0x0261, 0 },
	{ "spr::icache_data.stalls:u:k", 0x0480, 0 },
	{ "spr::IDQ.DSB_CYCLES_OK", 0x06000879, 0 },
	{ "spr::FRONTEND_RETIRED.DSB_MISS", 0x01c6, 0x11 },
	{ "amd64_fam19h_zen3::RETIRED_INSTRUCTIONS", 0xc0, 0 },
	{ "amd64_fam19h_zen3::RETIRED_MMX_FP_INSTRUCTIONS:SSE_INSTR", 0x04cb, 0 },
	{ "amd64_fam19h_zen3::RETIRED_FUSED_INSTRUCTIONS", 0x1000000d0, 0 },
};

UnitTest(plan, model_events_have_their_vendors_codes)
{
	/* libpfm4 may also set USR, OS, INT and EN, which the kernel ignores and takes from the attr. */
	const uint64_t kernels_bits = 0x530000;

#ifndef __x86_64__
	cr_skip_test("libpfm4 has only this architecture's tables");
#endif
	setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
	intel_machine();
	for (size_t i = 0; i < COUNT_OF(published); i++) {
		const struct perf_event_attr *attr = attr_of(published[i].name);

		check(attr->type == PERF_TYPE_RAW && (attr->config & ~kernels_bits) == published[i].config &&
			      attr->config1 == published[i].config1,
		      "%s is %u, %#llx, %#llx", published[i].name, attr->type, attr->config, attr->config1);
	}
}
