// SPDX-License-Identifier: GPL-2.0
/*
 * The Branch Trace Store, as Intel's manual describes it. A unit of work is one branch, with its stamp as the target.
 */
#include "bts_shim.h"

#include "arch/x86/events/perf_event.h"

#define ENTRY_BYTES 24
#define BRANCH_PREDICTED 0x10

struct bts_unit {
	struct debug_store store;
	u64 config, units, interrupts;
};

static DEFINE_PER_CPU(struct bts_unit, units);
DEFINE_PER_CPU(struct cpu_hw_events, cpu_hw_events);
struct x86_pmu x86_pmu = { .bts = 1 };

int x86_reserve_hardware(void)
{
	return 0;
}

void x86_release_hardware(void)
{
}

void intel_pmu_enable_bts(u64 config)
{
	this_cpu_ptr(&units)->config = config;
}

void intel_pmu_disable_bts(void)
{
	this_cpu_ptr(&units)->config = 0;
}

static bool is_full(const struct bts_unit *bts)
{
	return bts->store.bts_index + ENTRY_BYTES > bts->store.bts_absolute_maximum;
}

/* A buffer that interrupts drops what does not fit, and one that does not starts again from its base. */
static bool is_on(const struct bts_unit *bts)
{
	return (bts->config & ARCH_PERFMON_EVENTSEL_USR) &&
	       !(is_full(bts) && (bts->config & ARCH_PERFMON_EVENTSEL_INT));
}

bool model_is_on(void)
{
	return is_on(this_cpu_ptr(&units));
}

/* Returns whether it took an interrupt. */
static bool put_entry(struct bts_unit *bts, const void *entry)
{
	struct debug_store *store = &bts->store;

	if (is_full(bts))
		store->bts_index = store->bts_buffer_base;
	memcpy((void *)store->bts_index, entry, ENTRY_BYTES); /* NOLINT(performance-no-int-to-ptr) */
	store->bts_index += ENTRY_BYTES;
	bts->units++;
	if (store->bts_index < store->bts_interrupt_threshold)
		return false;
	bts->interrupts++;
	intel_bts_disable_local();
	intel_bts_interrupt();
	intel_bts_enable_local();
	return true;
}

bool model_unit(u64 stamp, unsigned long ip)
{
	const u64 entry[] = { ip, stamp, BRANCH_PREDICTED };

	return model_is_on() && put_entry(this_cpu_ptr(&units), entry);
}

size_t model_play(const u8 *bytes, size_t size)
{
	size_t done = 0;

	for (; done + ENTRY_BYTES <= size && model_is_on(); done += ENTRY_BYTES)
		put_entry(this_cpu_ptr(&units), bytes + done);
	return done;
}

int model_cause(const char *name)
{
	return -EINVAL;
}

void model_show(struct seq_file *out, int cpu)
{
	const struct bts_unit *bts = per_cpu_ptr(&units, cpu);

	seq_printf(out, "on=%d units=%llu bytes=%llu interrupts=%llu", is_on(bts), bts->units, bts->units * ENTRY_BYTES,
		   bts->interrupts);
}

int __init model_init(void)
{
	for (int cpu = 0; cpu < nr_cpu_ids; cpu++)
		per_cpu_ptr(&cpu_hw_events, cpu)->ds = &per_cpu_ptr(&units, cpu)->store;
	return x86_core_start();
}
