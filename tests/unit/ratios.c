/* The arithmetic of `ratios`, on made-up machines and known counts. */
#include "tests/unit/machines.h"

#include "backend/instance/ratios.h"

#define TOPDOWN(retiring, bad, frontend, backend)                                                                      \
	"retiring_percent " #retiring "\nbad_speculation_percent " #bad "\nfrontend_bound_percent " #frontend          \
	"\nbackend_bound_percent " #backend "\n"

static reading_list readings;

/* Gives the counts, in order, to the events that the CPU opens. "-" is an event that never had a counter. */
static void count_on(const struct planned *planned, int cpu, const char *counts)
{
	char **words = split(counts, " ");

	vec_each(entry, &planned->config.entries) {
		struct reading reading = { entry->event, .cpu = cpu, .group = (int)entry->group,
					   .elapsed_ns = NS_PER_S };

		reading.present = member_on(planned, cpu, entry->event->name);
		if (reading.present) {
			check(*words, "no count for %s", entry->event->name);
			reading.counted = strcmp(*words, "-") != 0;
			reading.scaled = reading.counted ? (uint64_t)to_number(*words) : 0;
			words++;
		}
		check(vec_push(&readings, reading), "no memory");
	}
	check(!*words, "too many counts");
}

static char *ratios(void)
{
	struct buf out = { 0 };

	ratios_print(&readings, &out);
	vec_fini(&readings);
	return buf_kept(&out);
}

static char *ratios_of(const char *script, const char *counts)
{
	count_on(plan(script), 0, counts);
	return ratios();
}

UnitTest(ratios, each_key_divides_its_own_events)
{
	sapphire_rapids();
	assert_same(ratios_of("task-clock cycles instructions branches branch-misses cache-references cache-misses",
			      "500000000 1500000000 3750000000 1000 25 400 50"),
		    "cpus_utilised 0.500\nghz 3.000\nipc 2.500\nbranch_miss_percent 2.50\ncache_miss_percent 12.50\n");
	assert_same(ratios_of("cycles instructions", "0 0"), "ipc -\n");
	assert_same(ratios_of("cycles", "5"), "");
}

UnitTest(ratios, events_pair_by_level_and_group)
{
	sapphire_rapids();
	assert_same(ratios_of("cycles:k instructions:u", "10 20"), "");
	assert_same(ratios_of("cycles:k instructions:u cycles:u", "10 20 40"), "ipc 0.500\n");
	assert_same(ratios_of("cycles {instructions,cpu/cpu-cycles/}", "10 20 80"), "ipc 0.250\n");
}

UnitTest(ratios, a_cpu_without_one_of_the_counts_adds_to_neither_side)
{
	raptor_lake();
	const struct planned *planned = plan("cycles cpu_core/instructions/");

	count_on(planned, 0, "100 300");
	count_on(planned, 1, "100 100");
	count_on(planned, 2, "5000 -");
	count_on(planned, 4, "7000");
	assert_same(ratios(), "ipc 2.000\n");
}

UnitTest(ratios, an_event_added_later_is_compared_over_its_own_time)
{
	sapphire_rapids();
	count_on(plan("cycles instructions"), 0, "1000 200");
	readings.items[0].elapsed_ns *= 10;
	assert_same(ratios(), "ipc 2.000\n");
}

UnitTest(ratios, topdown_weighs_each_kind_of_core_by_its_slots)
{
	raptor_lake();
	const struct planned *planned = plan("count topdown");
	const char *large = "3000 1500 300 600 600", *small = "100 100 200 600";

	count_on(planned, 4, small);
	assert_same(ratios(), TOPDOWN(10.00, 10.00, 20.00, 60.00));
	for (int any = 0; any < 2; any++) {
		count_on(planned, 0, large);
		count_on(planned, 4, small);
		vec_each(reading, &readings)
			reading->cpu = any ? ALL_CPUS : reading->cpu;
		assert_same(ratios(), TOPDOWN(40.00, 10.00, 20.00, 30.00));
	}
}

UnitTest(ratios, topdown_on_skylake_uses_the_scales_of_sysfs)
{
	skylake();
	assert_same(ratios_of("count topdown", "500 450 400 200 25"), TOPDOWN(40.00, 10.00, 20.00, 30.00));
}

UnitTest(ratios, topdown_on_zen)
{
	static const char zen5[] = "cpu:type:x86,ven0002fam001Amod0002:feature:,0000\n";

	zen4();
	assert_same(ratios_of("count topdown", "400 480 600 1200 960"), TOPDOWN(40.00, 10.00, 20.00, 25.00));
	scratch_file("devices/system/cpu/modalias", zen5, strlen(zen5));
	assert_same(ratios_of("count topdown", "300 480 600 1200 960"), TOPDOWN(40.00, 10.00, 20.00, 25.00));
}

static char *ratios_on_arm(const char *midr)
{
	scratch_file("devices/system/cpu/cpu0/regs/identification/midr_el1", midr, strlen(midr));
	return ratios_of("count topdown", "1000 4000 1600 2400 5000 4000 10");
}

UnitTest(ratios, topdown_on_arm_is_corrected_for_each_core)
{
	graviton3();
	assert_same(ratios_on_arm("0x00000000410fd800\n"), TOPDOWN(40.00, 10.00, 20.00, 30.00));
	assert_same(ratios_on_arm("0x00000000411fd401\n"), TOPDOWN(40.00, 14.00, 16.00, 30.00));
	assert_same(ratios_on_arm("0x00000000410fd4f0\n"), TOPDOWN(40.00, 14.00, 19.00, 27.00));
	add_pmu("armv8_pmuv3_0", "caps/slots=0x00000005");
	assert_same(ratios_on_arm("0x00000000410fd493\n"), TOPDOWN(16.00, 8.00, 31.00, 45.00));
	assert_same(ratios_on_arm("0x00000000410fd490\n"), TOPDOWN(32.00, 12.00, 11.00, 45.00));
}
