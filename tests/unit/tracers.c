/* Setting up each tracer, and reading its overwriting ring. */
#include "tests/unit/captures.h"
#include "tests/unit/machines.h"

#include <link.h>
#include <stdio.h>

#define RING_BYTES (32 * KIB)

UnitTest(tracers, pt_defaults_are_perfs_for_each_generation)
{
	intel_machine();
	assert_hex(attr_of("intel_pt//u")->config, 0x300e601);
	assert_hex(attr_of("intel_pt")->type, PT_TYPE);
	assert_hex(attr_of("intel_pt/cyc,mtc_period=9,tsc=0/")->config, 0x3026203);
	add_pmu("intel_pt", "caps/mtc_periods=240 caps/psb_periods=3");
	assert_hex(attr_of("intel_pt")->config, 0x101a601);
	add_pmu("intel_pt", "caps/psb_cyc=0");
	assert_hex(attr_of("intel_pt")->config, 0x1a601);
	add_pmu("intel_pt", "caps/mtc=0");
	assert_hex(attr_of("intel_pt")->config, 0x2401);
}

UnitTest(tracers, a_pt_term_that_the_cpu_lacks_is_refused_by_name)
{
	intel_machine();
	assert_has(plan_refused(ENODEV, "intel_pt/mtc_period=4/"), "supports 0,3,6,9");
	assert_has(plan_refused(ENODEV, "intel_pt/psb_period=6/"), "supports 0,1,2,3,4,5");
	for (char **term = split("ptw pwr_evt event notnt", " "); *term; term++)
		assert_has(plan_refused(ENODEV, text("intel_pt/%s/", *term)), text("lacks %s=1", *term));
	add_pmu("intel_pt", "caps/ptwrite=1");
	assert_hex(attr_of("intel_pt/ptw,fup_on_ptw/")->config, 0x300f621);
	assert_has(plan_refused(EINVAL, "intel_pt/fup_on_ptw/"), "needs ptw");
}

UnitTest(tracers, tracers_that_conflict_or_are_absent_are_refused)
{
	intel_machine();
	assert_has(plan_refused(EBUSY, "intel_pt,intel_bts"), "one tracer");
	assert_has(plan_refused(EBUSY, "cpu0: intel_pt; cpu1: intel_bts"), "own instance");
	assert_has(plan_refused(EINVAL, "{intel_pt//,cycles}"), "group");
	assert_has(plan_refused(ENODEV, "arm_spe"), "no arm_spe");
}

void filtered_function(void);

void filtered_function(void)
{
	random_u64();
}

/* The loader's view of where the function lies in this program's file. */
static int find_offset(struct dl_phdr_info *program, size_t size, void *offset)
{
	uint64_t address = (uintptr_t)filtered_function - program->dlpi_addr;

	(void)size;
	for (const ElfW(Phdr) *part = program->dlpi_phdr; part < program->dlpi_phdr + program->dlpi_phnum; part++)
		if (part->p_type == PT_LOAD && address - part->p_vaddr < part->p_memsz)
			*(uint64_t *)offset = address - part->p_vaddr + part->p_offset;
	return 1;
}

static const char *filter_for_kernel(const char *filter)
{
	return member_on(plan(text("target pid 1; intel_pt; filter intel_pt %s", filter)), 0, "intel_pt")->filter;
}

/* To the tables these are `app::f<int, long>`, `net/http.serve`, and two overloads of `app::g`. */
void template_function(void) __asm__("_ZN3app1fIilEEvv") __attribute__((alias("filtered_function")));
void go_function(void) __asm__("\"net/http.serve\"");
void first_overload(void) __asm__("_ZN3app1gEv") __attribute__((alias("filtered_function")));
int second_overload(void) __asm__("_ZN3app1gEi");

void go_function(void)
{
	puts("go");
}

int second_overload(void)
{
	return 2;
}

UnitTest(tracers, address_filters_take_names_as_the_tables_show_them)
{
	const char *program = keep(realpath("/proc/self/exe", NULL));
	uint64_t offset = 0, go;

	intel_machine();
	dl_iterate_phdr(find_offset, &offset);
	go = offset + (uintptr_t)go_function - (uintptr_t)filtered_function;
	assert_same(filter_for_kernel(
			    text("filter app::f<int, long>/1 @ %s, filter net/http.serve/2@%s", program, program)),
		    text("filter %#" PRIx64 "/0x1@%s,filter %#" PRIx64 "/0x2@%s", offset, program, go, program));
	assert_has(plan_refused(EINVAL, text("target pid 1; filter intel_pt filter app::g @ %s", program)),
		   "_ZN3app1gEi");
}

UnitTest(tracers, address_filters_reach_the_kernel_as_numbers)
{
	const char *program = keep(realpath("/proc/self/exe", NULL));
	uint64_t offset = 0;

	intel_machine();
	dl_iterate_phdr(find_offset, &offset);
	assert_same(filter_for_kernel(text("filter filtered_function / 16 @ %s", program)),
		    text("filter %#" PRIx64 "/0x10@%s", offset, program));
	assert_has(filter_for_kernel(text("filter filtered_function@%s", program)),
		   text("filter %#" PRIx64 "/0x", offset));
	assert_same(filter_for_kernel("filter 4096 / 32, tracestop 0x2000/1"), "filter 0x1000/0x20,stop 0x2000/0x1");
	assert_has(plan_refused(EINVAL, text("filter intel_pt filter no_such_name @ %s", program)), "no_such_name");
	assert_has(plan_refused(EINVAL, text("intel_pt; filter intel_pt filter * @ %s", program)), "target pid");
}

UnitTest(tracers, each_spe_pmu_serves_its_own_cpus_at_its_own_period)
{
	const struct planned *planned;

	arm_machine();
	planned = plan("arm_spe");
	assert_same(cpus_in_role(planned, ROLE_TRACER), "0 1 2");
	assert_number(attr_on(planned, 1, "arm_spe")->type, ==, 20);
	assert_number(attr_on(planned, 1, "arm_spe")->sample_period, ==, 256);
	assert_number(attr_on(planned, 2, "arm_spe")->type, ==, 21);
	assert_number(attr_on(planned, 2, "arm_spe")->sample_period, ==, 1024);
	assert_has(plan_refused(EINVAL, "arm_spe/period=512/"), "from 1024");
	assert_number(attr_of("arm_spe_0/period=600/")->sample_period, ==, 512);
}

UnitTest(tracers, spe_terms_reach_every_pmu)
{
	const struct planned *planned;

	arm_machine();
	planned = plan(
		"arm_spe/load_filter,store_filter,jitter,event_filter=2,min_latency=50,inv_event_filter=8,name=s/");
	for (int cpu = 0; cpu < 3; cpu++) {
		const union attr *attr = &member_on(planned, cpu, "s")->attr;

		assert_hex(attr->pe.config, 0x600010001);
		assert_hex(attr->pe.config1, 2);
		assert_hex(attr->pe.config2, 50);
		assert_hex(attr->words[16], 8);
		assert_number(attr->pe.size, ==, 136);
	}
	assert_number(attr_of("arm_spe/branch_filter/")->size, ==, 128);
	assert_has(plan_refused(EINVAL, "arm_spe/min_latency=4096/"), "12 bits");
	assert_has(plan_refused(EINVAL, "arm_spe/freq=1000/"), "frequency");
}

UnitTest(tracers, coresight_describes_each_cpus_registers)
{
	static const uint64_t expected[] = {
		2,
		22ul << 32 | 2,
		0,
		0x4040404040404040,
		0,
		8,
		0x850,
		0x10,
		0xa0,
		0xa1,
		0xa2,
		0xa8,
		0xcc,
		1,
		0x5050505050505050,
		1,
		9,
		0x850,
		0x12,
		0xb0,
		0,
		0,
		0,
		0,
		0x47705a13,
		0,
	};
	const struct planned *planned;
	SCOPED_BUF(words);

	arm_machine();
	add_pmu("cs_etm/cpu0", "trcidr/trcidr0=0xa0 trcidr/trcidr1=0xa1 trcidr/trcidr2=0xa2 trcidr/trcidr8=0xa8 "
			       "mgmt/trcauthstatus=0xcc ts_source=1");
	add_pmu("cs_etm/cpu1", "trcidr/trcidr0=0xb0 mgmt/trcdevarch=0x47705a13");
	planned = plan("cpus 0-1; cs_etm/cycacc/");
	tracer_etm.describe(&(struct trace_setup){ planned->config.entries.items[0].event->encodings.items,
						   .cpus = planned->active },
			    &words);
	assert_number(words.size, ==, sizeof(expected));
	for (size_t i = 0; i < COUNT_OF(expected); i++)
		assert_hex(load_u64(words.data + 8 * i), expected[i]);
}

/* Writes that much round the ring's usable part. The history must be its end; gives how long that is. */
static uint64_t history_after(const struct tracer *tracer, uint64_t written, size_t usable)
{
	static uint8_t ring[RING_BYTES];
	struct unwrapped history;
	uint64_t older;

	memset(ring, 0, sizeof(ring));
	for (uint64_t at = 0; at < written; at += usable)
		pattern_fill(ring, at, min_u64(usable, written - at));
	history = tracer->unwrap(ring, RING_BYTES, tracer == &tracer_etm ? written : written % usable);
	older = history.usable - history.older;
	assert_pattern(ring + history.older, written - history.head - older, older);
	assert_pattern(ring, written - history.head, history.head);
	return older + history.head;
}

UnitTest(tracers, an_overwriting_ring_unwraps_to_the_newest_bytes)
{
	const uint64_t half = RING_BYTES / 2, whole_entries = RING_BYTES / 24 * 24;

	for (uint64_t i = 0; i < 100; i++) {
		uint64_t written = i < 8 ? i * half : random_below(3 * RING_BYTES), entries = written / 24 * 24;

		assert_number(history_after(&tracer_pt, written, RING_BYTES), ==, min_u64(written, RING_BYTES));
		assert_number(history_after(&tracer_etm, written, RING_BYTES), ==, min_u64(written, RING_BYTES));
		assert_number(history_after(&tracer_bts, entries, whole_entries), ==, min_u64(entries, whole_entries));
		/* An SPE record is known to begin only at either half. */
		assert_number(written - history_after(&tracer_spe, written, RING_BYTES), ==,
			      round_up(written - min_u64(written, RING_BYTES), half));
	}
}

UnitTest(tracers, a_psb_is_found_after_a_packet_that_ends_like_one)
{
	uint8_t bytes[40] = { 0 };

	for (size_t at = 3; at < 21; at += 2)
		memcpy(bytes + at, (const uint8_t[]){ 0x02, 0x82 }, 2);
	assert_number(tracer_pt.find_sync(bytes, sizeof(bytes)) - bytes, ==, 5);
	check(!tracer_pt.find_sync(bytes, 18), "part of a PSB is taken for one");
}
