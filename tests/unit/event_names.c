/* What names and the ready-made sets open on today's machines. */
#include "tests/unit/machines.h"
#include "views.h"

#define PROFILE(event) event "/freq=99,call-graph=fp,name=" event "/"
#define SOFTWARE "context-switches cpu-migrations page-faults"
#define INTEL_METRICS(pmu)                                                                                             \
	pmu "/topdown-retiring/ " pmu "/topdown-bad-spec/ " pmu "/topdown-fe-bound/ " pmu "/topdown-be-bound/"

/* libpfm4 reads the real CPU, unless it is told to have just this table. */
static void force_table(const char *name)
{
#ifndef __x86_64__
	cr_skip_test("libpfm4 has only this architecture's tables");
#endif
	setenv("LIBPFM_FORCE_PMU", name, 1);
}

static const struct event *event_of(const char *script)
{
	const struct planned *planned = plan(script);

	return vec_last(&planned->config.entries)->event;
}

/* The events of a write, with braces round each group and a ? after an optional one. */
static char *listed(const char *script)
{
	const struct planned *planned = plan(script);
	const struct entry *end = planned->config.entries.items + planned->config.entries.count;
	struct buf out = { 0 };

	vec_each(entry, &planned->config.entries)
		buf_printf(&out, "%s%s%s%s%s", out.size ? " " : "", entry->group == entry->uid ? "{" : "",
			   entry->event->attr.freq ? entry->event->text : entry->event->name,
			   entry->event->optional ? "?" : "",
			   entry->group && (entry + 1 == end || entry[1].group != entry->group) ? "}" : "");
	return buf_kept(&out);
}

/* Where a write with one event opens it, as "CPU:TYPE:CONFIG" for CPUs 0 and 4. */
static char *opened(const char *script)
{
	const struct planned *planned = plan(script);
	struct buf out = { 0 };

	for (int cpu = 0; cpu <= 4; cpu += 4) {
		const struct member *member = member_on(planned, cpu, script);

		if (member)
			buf_printf(&out, "%s%d:%u:%#llx", out.size ? " " : "", cpu, member->attr.pe.type,
				   member->attr.pe.config);
	}
	return buf_kept(&out);
}

/* The configs of the events that a CPU opens, in order. */
static char *configs_on(const struct planned *planned, int cpu)
{
	struct buf out = { 0 };

	vec_each(group, &planned->groups)
		vec_each(member, &group->members)
			if (group->cpu == cpu)
				buf_printf(&out, "%s%#llx", out.size ? " " : "", member->attr.pe.config);
	return buf_kept(&out);
}

static char *capability(const char *key)
{
	struct buf out = { 0 };

	capabilities_show(&out);
	for (char **line = split(buf_kept(&out), "\n"); *line; line++)
		if (has_prefix(*line, text("%s ", key)))
			return *line + strlen(key) + 1;
	fail_at(__FILE__, __LINE__, "capabilities has no %s", key);
}

UnitTest(event_names, sapphire_rapids_has_every_set)
{
	sapphire_rapids();
	assert_same(listed("events"),
		    PROFILE("cycles") " cpu-clock instructions branches branch-misses " SOFTWARE " intel_pt//?");
	assert_same(listed("count"), "cpu-clock cycles instructions branches branch-misses " SOFTWARE);
	assert_same(cpus_in_role(plan("count"), ROLE_SIDEBAND), "");
	assert_same(listed("intel_pt//"), "intel_pt//");
	assert_same(listed("count topdown"),
		    "{slots topdown-retiring topdown-bad-spec topdown-fe-bound topdown-be-bound}");
	assert_same(configs_on(plan("count topdown"), 3), "0x400 0x8000 0x8100 0x8200 0x8300");
}

UnitTest(event_names, raptor_lake_has_every_set_on_both_kinds_of_core)
{
	const struct planned *planned;

	raptor_lake();
	assert_same(listed("events"),
		    PROFILE("cycles") " cpu-clock instructions branches branch-misses " SOFTWARE " intel_pt//?");
	planned = plan("count");
	assert_hex(attr_on(planned, 3, "branches")->config, 0x400000004);
	assert_hex(attr_on(planned, 4, "branches")->config, 0xa00000004);
	assert_same(listed("count topdown"),
		    "{" INTEL_METRICS("cpu_atom") "} {cpu_core/slots/ " INTEL_METRICS("cpu_core") "}");
	planned = plan("count topdown");
	assert_same(configs_on(planned, 3), "0x400 0x8000 0x8100 0x8200 0x8300");
	assert_same(configs_on(planned, 4), "0xc2 0x73 0x71 0x74");
}

UnitTest(event_names, skylake_counts_topdown_with_its_scales)
{
	const struct planned *planned;

	skylake();
	planned = plan("count topdown");
	assert_same(configs_on(planned, 0), "0x20003c 0x10e 0x2c2 0x19c 0x120030d");
	assert_number(member_on(planned, 0, "topdown-total-slots")->event->scale, ==, 2);
	assert_number(member_on(planned, 0, "topdown-slots-issued")->event->scale, ==, 1);
}

UnitTest(event_names, zen4_has_every_set_and_no_tracer)
{
	zen4();
	assert_same(listed("events"), PROFILE("cycles") " cpu-clock instructions branches branch-misses " SOFTWARE);
	assert_same(listed("count topdown"), "{ls_not_halted_cyc de_no_dispatch_per_slot.no_ops_from_frontend "
					     "de_no_dispatch_per_slot.backend_stalls de_src_op_disp.all ex_ret_ops}");
	assert_same(configs_on(plan("count topdown"), 0), "0x76 0x1000001a0 0x100001ea0 0x7aa 0xc1");
	assert_same(capability("lbr"), "yes");
	assert_has(capability("brs"), "no: ");
}

UnitTest(event_names, zen3_has_neither_topdown_nor_an_lbr)
{
	zen3();
	assert_has(plan_refused(ENODEV, "count topdown"), "Zen 4");
	assert_has(capability("lbr"), "no: ");
	assert_has(capability("lbr"), "cpu/branch-brs,period=N/");
	assert_same(capability("brs"), "yes");
}

UnitTest(event_names, graviton3_leaves_out_the_event_that_it_lacks)
{
	graviton3();
	assert_same(listed("events"),
		    PROFILE("cycles") " cpu-clock instructions branch-misses " SOFTWARE " arm_spe//?");
	assert_same(listed("count"), "cpu-clock cycles instructions branch-misses " SOFTWARE);
	assert_same(configs_on(plan("count topdown"), 0), "0x11 0x3f 0x3e 0x3d 0x3b 0x3a 0x10");
}

UnitTest(event_names, topdown_is_a_group_only_where_that_can_run)
{
	const char *events =
		"cpu_cycles stall_slot stall_slot_frontend stall_slot_backend op_spec op_retired br_mis_pred";

	graviton3();
	core_model("armv8_pmuv3_0")->counters = 7 + (machine_sysctl("nmi_watchdog", 0) > 0);
	assert_same(listed("count topdown"), text("{%s}", events));
	core_model("armv8_pmuv3_0")->counters--;
	assert_same(listed("count topdown"), events);
}

UnitTest(event_names, topdown_without_counters_says_so)
{
	machine_with_cpus("0-3");
	assert_has(plan_refused(ENODEV, "count topdown"), "needs hardware counters");
}

UnitTest(event_names, big_little_gets_generic_events_in_the_plain_form)
{
	big_little_board();
	assert_same(opened("instructions"), "0:0:0x1 4:0:0x1");
	assert_same(opened("armv8_cortex_a76/instructions/"), "4:0:0x1");
	assert_has(plan_refused(ENODEV, "cpu_core/cycles/"), "its cores have armv8_cortex_a55 armv8_cortex_a76");
	assert_same(opened("r11"), "0:8:0x11 4:9:0x11");
	check(encoding_needs_cpu(event_of("instructions")->encodings.items), "only the CPU tells these PMUs apart");
	check(!encoding_needs_cpu(event_of("r11")->encodings.items), "a raw code has its PMU's type");
	assert_has(plan_refused(ENODEV, "count topdown"), "stall_slot");
}

UnitTest(event_names, a_models_event_of_the_raw_type_goes_to_each_arm_pmu)
{
	const struct planned *planned;

	/* Any table will do, since all give that type. */
	force_table("amd64_fam19h_zen3");
	big_little_board();
	planned = plan("RETIRED_INSTRUCTIONS");
	assert_hex(attr_on(planned, 0, "RETIRED_INSTRUCTIONS")->type, 8);
	assert_hex(attr_on(planned, 4, "RETIRED_INSTRUCTIONS")->type, 9);
}

UnitTest(event_names, the_default_set_asks_every_kind_of_core)
{
	big_little_board();
	assert_same(listed("events"), PROFILE("cycles") " cpu-clock instructions branches branch-misses " SOFTWARE);
	core_model("armv8_cortex_a55")->lacks =
		1 << PERF_COUNT_HW_BRANCH_INSTRUCTIONS | 1 << PERF_COUNT_HW_BRANCH_MISSES;
	core_model("armv8_cortex_a76")->no_interrupt = true;
	assert_same(listed("events"), PROFILE("cpu-clock") " cycles instructions branch-misses " SOFTWARE);
}

UnitTest(event_names, a_cores_name_is_not_taken_for_the_clusters)
{
	setenv("LIBPFM_FORCE_PMU", "no-such-table", 1);
	big_little_board();
	assert_same(opened("armv8_cortex_a55/bus_access/"), "0:8:0x19");
	assert_number(event_of("bus_access")->kind, ==, EVENT_CORE);
	assert_number(event_of("l3d_cache_refill")->kind, ==, EVENT_CORE);
	assert_same(opened("l3d_cache_wb"), "0:10:0x2c");
	assert_same(opened("arm_dsu/bus_access/"), "0:10:0x19");
}

UnitTest(event_names, a_term_that_one_kind_of_core_lacks_leaves_the_other)
{
	raptor_lake();
	assert_same(opened("cpu/slots/"), "0:4:0x400");
	assert_same(opened("cpu/event=0xc6,umask=1,frontend=0x11/"), "0:4:0x1c6");
	assert_same(opened("cpu/mem-loads/"), "0:4:0x1cd 4:10:0x5d0");
	assert_has(plan_refused(EINVAL, "cpu_atom/slots/"), "cpu_atom has no term 'slots'");
	assert_has(plan_refused(EINVAL, "cpu/frontnd=1/"), "frontend");
	assert_has(plan_refused(EINVAL, "cpu/event=0x100/"), "8 bits");
}

UnitTest(event_names, a_generic_name_is_a_term_of_a_core_pmu)
{
	raptor_lake();
	assert_same(opened("cpu_core/cycles/"), "0:0:0x400000000");
	assert_same(opened("cpu_atom/branches,period=1000/u"), "4:0:0xa00000004");
	assert_same(opened("cpu_core/L1-dcache-load-misses/"), "0:3:0x400010000");
	assert_same(opened("cpu/cycles/"), "0:0:0x400000000 4:0:0xa00000000");
	check(!encoding_needs_cpu(event_of("cycles")->encodings.items), "the config names the PMU");
	/* A name that sysfs has keeps its code, and so takes fields. */
	assert_same(opened("cpu_atom/instructions,cmask=1/"), "4:10:0x10000c0");
	for (char **mixture = split("cpu/cycles,umask=1/ cpu/umask=1,cycles/ cpu/cycles,branches/ cpu/cycles,r1/ "
				    "cycles/event=1/",
				    " ");
	     *mixture; mixture++)
		assert_has(plan_refused(EINVAL, *mixture), "cannot be combined");
	assert_has(plan_refused(EINVAL, "msr/cycles/"), "no term");
	assert_has(plan_refused(EINVAL, "cpu/page-faults/"), "no term");
}

UnitTest(event_names, architectural_events_count_on_both_kinds_of_core)
{
	const struct planned *planned;

	force_table("ix86arch");
	raptor_lake();
	planned = plan("LLC_MISSES");
	assert_hex(attr_on(planned, 0, "LLC_MISSES")->type, 4);
	assert_hex(attr_on(planned, 4, "LLC_MISSES")->type, 10);
	assert_hex(attr_on(planned, 4, "LLC_MISSES")->config & 0xffff, 0x412e);
}

UnitTest(event_names, a_cpu_that_libpfm4_lacks_is_given_as_the_cause)
{
	force_table("ix86arch");
	raptor_lake();
	assert_has(plan_refused(EINVAL, "INST_RETIRED.ANY_P"), "no table for this CPU");
	assert_has(plan_refused(EINVAL, "INST_RETIRED:ANY_P:u"), "cpu/event=0xc0,umask=0x0/");
	assert_has(capability("model_events"), "no: the installed libpfm4 has no table");
}

UnitTest(event_names, a_cpu_that_libpfm4_has_is_not_blamed)
{
	force_table("spr");
	sapphire_rapids();
	assert_lacks(plan_refused(EINVAL, "INST_RETIRD.ANY_P"), "no table");
	assert_same(capability("model_events"), "yes");
}

/* What a name excludes, in perf's letters. */
static char *excluded(const char *name)
{
	const struct perf_event_attr *attr = attr_of(name);

	return text("%s%s%s%s%s%s", attr->exclude_user ? "u" : "", attr->exclude_kernel ? "k" : "",
		    attr->exclude_hv ? "h" : "", attr->exclude_guest ? "G" : "", attr->exclude_host ? "H" : "",
		    attr->exclude_idle ? "I" : "");
}

UnitTest(event_names, capital_modifiers_mean_what_they_do_in_perf)
{
	zen4();
	assert_same(excluded("cycles:H"), "G");
	assert_same(excluded("instructions:G"), "H");
	assert_same(excluded("cycles:GH"), "");
	assert_same(excluded("cycles:h"), "ukG");
	assert_same(excluded("cycles:I"), "GI");
	assert_same(excluded("cycles:u:H"), "khG");
	assert_same(excluded("{cycles:H}:u"), "khG");
	assert_same(excluded("cycles:G/period=1000/p"), "H");
	assert_has(plan_refused(EINVAL, "cycles:H:period=1000"), "must come last");
}

UnitTest(event_names, an_event_knows_whether_guests_were_named)
{
	zen4();
	for (char **name = split("cycles:H cycles:pG cpu/event=0x76/H {cycles}:H cycles:mg cycles:mh", " "); *name;
	     name++)
		check(event_of(*name)->names_guest, "%s names them", *name);
	for (char **name = split("cycles cycles:pp cycles:precise=2 cycles:h cpu/event=0x76/p r76", " "); *name; name++)
		check(!event_of(*name)->names_guest, "%s does not name them", *name);
}

UnitTest(event_names, amds_guest_bit_is_not_taken_for_G)
{
	force_table("amd64_fam19h_zen3");
	zen3();
	assert_same(excluded("RETIRED_INSTRUCTIONS:G"), "H");
}

UnitTest(event_names, intels_invert_bit_and_group_masks_are_not_taken_for_I)
{
	const uint64_t invert = 1 << 23;

	force_table("snb");
	skylake();
	assert_same(excluded("INST_RETIRED:ANY_P:I"), "GI");
	assert_hex(attr_of("INST_RETIRED:ANY_P:I")->config & invert, 0);
	assert_hex(attr_of("INST_RETIRED:ANY_P:c=1:i")->config & invert, invert);
	assert_hex(attr_of("INST_RETIRED:ANY_P:I:C=1")->config & invert, invert);
	assert_hex(attr_of("L2_LINES_IN:I")->config & 0xffff, 0x01f1);
	assert_same(excluded("L2_LINES_IN:I"), "G");
}

UnitTest(event_names, coresight_needs_a_trace_unit_and_a_sink)
{
	big_little_board();
	assert_has(capability("cs_etm"), "no: CoreSight is loaded, but no CPU has a trace unit");
	add_trace_units("4-7");
	assert_has(capability("cs_etm"), "no: CoreSight has trace units but no sink");
	assert_lacks(listed("events"), "cs_etm");
	add_trace_sinks();
	assert_same(capability("cs_etm"), "yes");
	assert_has(listed("events"), "cs_etm//?");
	assert_same(cpus_in_role(plan("events"), ROLE_TRACER), "4 5 6 7");
}

UnitTest(event_names, a_sink_is_named_as_in_perf)
{
	big_little_board();
	add_trace_units("0-7");
	assert_has(plan_refused(EINVAL, "cs_etm/@tmc_etr0/"), "it has none");
	add_trace_sinks();
	assert_hex(attr_of("cs_etm/@tmc_etr0/")->config2, 0xa6509eae);
	assert_hex(attr_of("cs_etm/cycacc,@tmc_etf0/u")->config2, 0x5b2f71c4);
	assert_has(plan_refused(EINVAL, "cs_etm/@tmc_etr1/"), "it has @tmc_etf0, @tmc_etr0");
	assert_has(plan_refused(EINVAL, "cpu/@tmc_etr0/"), "no term");
}

/* The register is the first after the header's three words and the CPU's three. */
static uint64_t trace_register(const char *script)
{
	struct trace_setup setup = { .encoding = event_of(script)->encodings.items };
	SCOPED_BUF(words);

	cpuset_put(&setup.cpus, 0, true);
	tracer_etm.describe(&setup, &words);
	return load_u64(words.data + 6 * sizeof(uint64_t));
}

UnitTest(event_names, coresights_register_follows_the_formats)
{
	const uint64_t timestamp = 1 << 11, vmid = 1 << 7 | 1 << 15;

	big_little_board();
	add_trace_units("0-7");
	assert_hex(trace_register("cs_etm//"), timestamp | vmid);
	assert_hex(trace_register("cs_etm/contextid=0,contextid1,cycacc,retstack,branch_broadcast,timestamp=0/"),
		   0x1058);
	add_pmu("cs_etm", "format/timestamp=config:4-7");
	assert_hex(attr_of("cs_etm//")->config, 0x8010);
	assert_hex(trace_register("cs_etm/timestamp=8/"), timestamp | vmid);
	add_pmu("cs_etm", "cpu0/mgmt/etmidr=0x411cf312 format/contextid=config:14");
	assert_hex(trace_register("cs_etm/cycacc/"), 1 << 28 | 1 << 14 | 1 << 12);
}
