/* The term `mem` on today's machines, and the names of the sources that their kernels report. */
#include "tests/unit/machines.h"

#include "backend/decode/data_source.h"

#define FIELDS (PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_DATA_SRC)

/* The configs of a CPU's events, with braces round each group, and a + after those that sample memory. */
static char *groups_on(int cpu, const char *script)
{
	const struct planned *planned = plan(script);
	struct buf out = { 0 };

	vec_each(group, &planned->groups) {
		if (group->cpu != cpu || group->role != ROLE_EVENTS)
			continue;
		vec_each(member, &group->members)
			buf_printf(&out, "%s%" PRIx64 "%s", member == group->members.items ? "{" : " ",
				   (uint64_t)member->attr.pe.config,
				   (member->attr.pe.sample_type & FIELDS) == FIELDS ? "+" : "");
		buf_char(&out, '}');
	}
	return buf_kept(&out);
}

UnitTest(memory_events, loads_and_stores_imply_the_term_and_precision)
{
	intel_machine();
	add_pmu("cpu", "events/mem-stores=event=0xd0,umask=0x82");
	assert_same(groups_on(0, "sample mem-loads,cpu/mem-stores/,cpu/event=0xd1,mem/,cpu/event=0xd2/"),
		    "{1cd+}{82d0+}{d1+}{d2}");
	assert_same(groups_on(0, "sample cpu/mem=0,mem-loads/,cpu/mem-stores,mem=0/"), "{1cd}{82d0}");
	assert_hex(attr_of("sample mem-loads")->precise_ip, 3);
	assert_hex(attr_of("sample cpu/mem-loads,ldlat=30/pp")->precise_ip, 2);
	assert_hex(attr_of("mem-loads")->precise_ip, 0);
	assert_hex(attr_of("mem-loads")->sample_type, 0);
	assert_has(plan_refused(EINVAL, "intel_pt/mem/"), "records no data addresses");
	assert_has(plan_refused(EINVAL, "sample cpu/mem-loads,mem=yes/"), "needs a number");
}

UnitTest(memory_events, sapphire_rapids_gets_its_helper_once_and_first)
{
	const struct perf_event_attr *helper;

	sapphire_rapids();
	assert_same(groups_on(0, "sample cpu/mem-loads,ldlat=30/pp,mem-stores"), "{8203 1cd+}{2cd+}");
	assert_same(groups_on(0, "sample cpu/event=0xcd,umask=1,ldlat=9,mem/"), "{8203 1cd+}");
	assert_same(groups_on(0, "sample {cpu/mem-loads-aux/,cpu/mem-loads/}:P"), "{8203 1cd+}");
	assert_same(groups_on(0, "sample {cpu/event=0x3c/,mem-loads}"), "{3c 8203 1cd+}");
	assert_same(groups_on(0, "mem-loads"), "{1cd}");
	helper = attr_on(plan("sample mem-loads:uD"), 0, "cpu/mem-loads-aux/");
	check(helper->disabled && helper->pinned && helper->exclude_kernel && !helper->sample_period,
	      "the helper must lead, at the load's levels, and only count");
}

UnitTest(memory_events, only_large_cores_get_the_helper)
{
	raptor_lake();
	assert_same(groups_on(0, "sample mem-loads"), "{8203 1cd+}");
	assert_same(groups_on(4, "sample mem-loads"), "{5d0+}");
}

UnitTest(memory_events, ibs_gives_its_registers_and_hears_of_a_chosen_level)
{
	const struct perf_event_attr *attr;

	zen4();
	attr = attr_of("sample ibs_op//");
	assert_hex(attr->sample_type & (FIELDS | PERF_SAMPLE_RAW), FIELDS | PERF_SAMPLE_RAW);
	check(!attr->precise_ip && !attr->exclude_guest && !attr->exclude_hv && !attr->exclude_kernel,
	      "IBS refuses every exclude bit");
	assert_same(groups_on(0, "sample ibs_op,ibs_fetch//"), "{0+}{0}");
	assert_hex(attr_of("levels both; sample ibs_op//")->exclude_hv, 0);
	assert_hex(attr_of("levels user; sample ibs_op//")->exclude_kernel, 1);
	assert_hex(attr_of("levels user; msr/tsc/")->exclude_kernel, 0);
}

static char *source_of(uint64_t word)
{
	struct buf out = { 0 };

	data_source_describe(word, &out);
	return buf_kept(&out);
}

UnitTest(memory_events, sources_are_named_from_either_field)
{
	const uint64_t hit = PERF_MEM_S(LVL, HIT), no_number = PERF_MEM_S(LVLNUM, NA);

	assert_same(source_of(0), "-");
	assert_same(source_of(PERF_MEM_S(LVL, NA) | no_number), "-");
	assert_same(source_of(PERF_MEM_S(LVL, MISS) | PERF_MEM_S(LVL, L1) | no_number), "l1d_miss");
	assert_same(source_of(hit | PERF_MEM_S(LVLNUM, RAM) | PERF_MEM_S(REMOTE, REMOTE)), "remote_dram");
	assert_same(source_of(hit | PERF_MEM_S(LVLNUM, PMEM)), "pmem");
	assert_same(source_of(hit | PERF_MEM_S(LVL, UNC)), "uncached");
	assert_same(source_of(hit | PERF_MEM_S(LVLNUM, L3) | PERF_MEM_S(SNOOP, HITM)), "l3,hitm");
	assert_same(source_of(hit | PERF_MEM_S(LVL, L3) | PERF_MEM_S(LVL, REM_CCE1)), "l3_or_remote_cache");
}
