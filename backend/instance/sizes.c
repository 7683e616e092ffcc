/* Fitting rings and backlogs into memory= and the limit on locked memory. */
#include "backend/instance/setup.h"
#include "budget.h"

#include <inttypes.h>

#define MAX_HALVINGS 10
/* Room for the entries and returns of about 6,000 calls, while the job that pairs them waits for a CPU. */
#define SLOW_CALL_RING_BYTES (512 * KIB)
#define SIGNAL_PAGES 4
/* Beyond its limit a lane may hold the chunk being filled, a spare, and one for a last LOST record. */
#define SLACK_CHUNKS 3

static const struct sizes defaults = { 8 * MIB, 16 * MIB, 64 * MIB, 512 * KIB };
static const struct sizes smallest = { 16 * KIB, 32 * KIB, 64 * KIB, 16 * KIB };

static int holders; /* setups that have promised memory */

struct demand {
	uint64_t locked, firm, backlogs, snapshot;
};

static uint64_t choose(uint64_t given, uint64_t preferred, uint64_t least, int halvings)
{
	return given ? given : max_u64(preferred >> halvings, max_u64(least, 2 * machine_page_size()));
}

static struct sizes sizes_at(const struct config *config, int halvings)
{
	return (struct sizes){
		choose(config->fixed.ring_bytes, defaults.ring, smallest.ring, halvings),
		choose(config->fixed.aux_bytes, defaults.aux, smallest.aux, halvings),
		choose(config->backlog_bytes, defaults.backlog, smallest.backlog, halvings),
		choose(0, defaults.sideband, smallest.sideband, halvings > 2 ? halvings - 2 : 0),
	};
}

struct ring_shape cpu_ring_shape(const struct setup *setup, int cpu, enum ring_kind kind)
{
	const struct cpu_setup *cpu_setup = &setup->cpus[cpu];
	struct ring_shape shape = {
		.kind = kind, .cpu = cpu, .data_bytes = cpu_setup->sizes.ring, .monotonic = !setup->tracer
	};

	if (kind == RING_TRACE) {
		shape.aux_bytes = cpu_setup->sizes.aux;
		shape.overwrite = setup->config.fixed.overwrite;
	} else if (kind == RING_SIDEBAND) {
		shape.data_bytes = cpu_setup->sizes.sideband;
	} else if (kind == RING_SIGNAL) {
		shape.data_bytes =
			setup->config.trigger.return_event ? SLOW_CALL_RING_BYTES : SIGNAL_PAGES * machine_page_size();
		shape.monotonic = true;
	}
	return shape;
}

static bool records(const struct cpu_setup *cpu_setup)
{
	return cpu_setup->needs[RING_SAMPLES] || cpu_setup->needs[RING_TRACE];
}

/* The samples and the trace have a backlog each. */
static uint64_t backlogs_of(const struct cpu_setup *cpu_setup)
{
	return (uint64_t)cpu_setup->needs[RING_SAMPLES] + cpu_setup->needs[RING_TRACE];
}

static uint64_t backlog_of(const struct setup *setup, const struct cpu_setup *cpu_setup)
{
	return cpu_setup->sizes.backlog / (setup->splits_backlog && backlogs_of(cpu_setup) == 2 ? 2 : 1);
}

static uint64_t slack_of(const struct setup *setup, const struct cpu_setup *cpu_setup)
{
	return SLACK_CHUNKS * backlog_chunk_bytes(backlog_of(setup, cpu_setup));
}

/* What a stop may add to the backlog that those rings drain into. */
static uint64_t overflow_of(const struct setup *setup, const struct cpu_setup *cpu_setup, enum ring_kind kind)
{
	return cpu_setup->needs[kind] ? slack_of(setup, cpu_setup) + cpu_setup->sizes.ring +
						(kind == RING_TRACE ? cpu_setup->sizes.aux : 0)
				      : 0;
}

static struct demand demand_of(const struct setup *setup)
{
	struct demand demand = { 0 };

	cpuset_each(cpu, &setup->known) {
		const struct cpu_setup *cpu_setup = &setup->cpus[cpu];

		for (enum ring_kind kind = 0; kind < RING_KINDS; kind++) {
			struct ring_shape shape = cpu_ring_shape(setup, cpu, kind);

			demand.locked += cpu_setup->needs[kind] ? mapped_ring_bytes(&shape) : 0;
		}
		demand.firm += overflow_of(setup, cpu_setup, RING_SAMPLES) + overflow_of(setup, cpu_setup, RING_TRACE);
		demand.firm += 2 * machine_page_size() * records(cpu_setup);
		demand.backlogs += backlogs_of(cpu_setup) * backlog_of(setup, cpu_setup);
		demand.snapshot +=
			cpu_setup->needs[RING_TRACE] && setup->config.fixed.overwrite ? cpu_setup->sizes.aux : 0;
	}
	demand.firm += demand.locked;
	demand.snapshot += demand.backlogs + demand.backlogs / 8;
	return demand;
}

static bool reserves_snapshot(const struct setup *setup)
{
	return setup->config.trigger.action == TRIGGER_SNAPSHOT;
}

static uint64_t memory_needed(const struct setup *setup, const struct demand *demand)
{
	return demand->firm + demand->backlogs + (reserves_snapshot(setup) ? demand->snapshot : 0);
}

/* True if anything is new, and so has to be fitted. */
static bool set_sizes(struct setup *setup, const struct setup *old, int halvings)
{
	struct sizes sizes = sizes_at(&setup->config, halvings);
	bool news = reserves_snapshot(setup) && !old->promised_snapshot;

	setup->halvings = halvings;
	cpuset_each(cpu, &setup->known) {
		struct cpu_setup *cpu_setup = &setup->cpus[cpu];
		const struct cpu_setup *before = &old->cpus[cpu];

		cpu_setup->sizes = cpu_setup->continues && records(before) ? before->sizes : sizes;
		if (cpu_setup->needs[RING_TRACE] && !before->needs[RING_TRACE])
			cpu_setup->sizes.aux = sizes.aux;
		if (setup->config.backlog_bytes != old->config.backlog_bytes)
			cpu_setup->sizes.backlog = sizes.backlog;
		if (!setup->restarts && before->needs[RING_SIDEBAND])
			cpu_setup->sizes.sideband = before->sizes.sideband;
		news |= records(cpu_setup) &&
			(!cpu_setup->continues || cpu_setup->sizes.backlog > before->sizes.backlog);
		for (enum ring_kind kind = 0; kind < RING_KINDS; kind++)
			news |= cpu_setup->needs[kind] && !before->needs[kind];
	}
	return news;
}

uint64_t sizes_locked(const struct setup *setup)
{
	return demand_of(setup).locked;
}

bool sizes_can_shrink(const struct setup *setup)
{
	struct sizes now = sizes_at(&setup->config, setup->halvings),
		     next = sizes_at(&setup->config, setup->halvings + 1);

	return setup->halvings < MAX_HALVINGS &&
	       (next.ring < now.ring || (setup->tracer && next.aux < now.aux) || next.sideband < now.sideband);
}

static uint64_t half_aux(const struct setup *setup, int cpu)
{
	return choose(setup->config.fixed.aux_bytes, setup->cpus[cpu].sizes.aux, smallest.aux, 1);
}

bool sizes_can_halve_aux(const struct setup *setup, int cpu)
{
	return half_aux(setup, cpu) < setup->cpus[cpu].sizes.aux;
}

void sizes_halve_aux(struct setup *setup, int cpu)
{
	struct cpu_setup *cpu_setup = &setup->cpus[cpu];

	cpu_setup->rings[RING_TRACE]->shape.aux_bytes = cpu_setup->sizes.aux = half_aux(setup, cpu);
}

int sizes_explain_locked(const struct setup *setup, uint64_t allowed, struct error *err)
{
	uint64_t needed = demand_of(setup).locked, rings = 0, fixed = 0, fits = MAX_RING_BYTES;

	cpuset_each(cpu, &setup->known) {
		const struct cpu_setup *cpu_setup = &setup->cpus[cpu];

		rings += cpu_setup->needs[RING_SAMPLES] + 2 * (uint64_t)cpu_setup->needs[RING_TRACE];
		fixed += smallest.sideband + (RING_KINDS + SIGNAL_PAGES) * machine_page_size();
	}
	while (fits > machine_page_size() && fixed + rings * fits > allowed)
		fits /= 2;
	error_format(err, ENOMEM, "the rings need %" PRIu64 " bytes of locked memory, and %" PRIu64 " are allowed; ",
		     needed, allowed);
	if (fixed + rings * fits <= allowed)
		error_append(err, setup->tracer ? "`ring %s; aux %s` fits, or " : "`ring %s` fits, or ",
			     size_text(fits).text, size_text(fits).text);
	error_append(err, "narrow `cpus`, or raise ulimit -l or kernel.perf_event_mlock_kb (now %" PRId64 ")",
		     machine_sysctl("perf_event_mlock_kb", 0));
	error_blame(err, setup->tracer && setup->config.fixed.aux_bytes ? "aux" : "ring");
	return -ENOMEM;
}

int sizes_fit(struct setup *setup, const struct setup *old, int halvings, struct error *err)
{
	struct demand before = demand_of(old), demand;
	uint64_t room = budget_room() + before.firm + old->promised_snapshot + capture_held_bytes(old->capture), locked;
	/* The defaults take a smaller share with each instance, so that hundreds still fit. */
	uint64_t sharers = 1 + (uint64_t)__atomic_load_n(&holders, __ATOMIC_RELAXED) - (old->promised > 0);
	struct permissions may;

	setup->splits_backlog = old->splits_backlog;
	if (!set_sizes(setup, old, halvings))
		return 0;
	setup->splits_backlog = false;
	machine_permissions(&may);
	room = min_u64(room, budget_limit());
	locked = may.locked_bytes -
		 min_u64(may.locked_bytes,
			 mapped_rings_locked_bytes() - min_u64(mapped_rings_locked_bytes(), before.locked));
	for (;; set_sizes(setup, old, ++halvings)) {
		demand = demand_of(setup);
		/* A flight recorder is of no use without room for a snapshot. */
		if (halvings >= MAX_HALVINGS ||
		    (demand.locked <= locked / sharers &&
		     memory_needed(setup, &demand) + (setup->config.fixed.overwrite ? demand.snapshot : 0) <=
			     room / sharers))
			break;
	}
	setup->splits_backlog = memory_needed(setup, &demand) > room;
	demand = demand_of(setup);
	if (memory_needed(setup, &demand) > room)
		return error_set(err, ENOMEM,
				 "the rings and backlogs%s need %" PRIu64 " bytes, and memory= allows %" PRIu64
				 " of its %" PRIu64 "; lower ring, aux or backlog, narrow `cpus`, or remove snapshots",
				 reserves_snapshot(setup) ? ", with the trigger's snapshot," : "",
				 memory_needed(setup, &demand), room, budget_limit());
	return demand.locked > locked ? sizes_explain_locked(setup, locked, err) : 0;
}

void sizes_promise(struct setup *setup)
{
	uint64_t backlogs = 0;

	cpuset_each(cpu, &setup->active) {
		const struct cpu_setup *cpu_setup = &setup->cpus[cpu];

		backlog_set_limits(&cpu_setup->lane->backlogs[BACKLOG_SAMPLES], backlog_of(setup, cpu_setup),
				   overflow_of(setup, cpu_setup, RING_SAMPLES));
		backlog_set_limits(&cpu_setup->lane->backlogs[BACKLOG_TRACE], backlog_of(setup, cpu_setup),
				   overflow_of(setup, cpu_setup, RING_TRACE));
		setup->promised += backlogs_of(cpu_setup) * slack_of(setup, cpu_setup);
		backlogs += backlogs_of(cpu_setup) * backlog_of(setup, cpu_setup);
	}
	setup->promised_snapshot = reserves_snapshot(setup) ? demand_of(setup).snapshot : 0;
	budget_promise((int64_t)(setup->promised + setup->promised_snapshot));
	__atomic_fetch_add(&holders, setup->promised > 0, __ATOMIC_RELAXED);
	capture_fit_journal(setup->capture, backlogs);
}

void sizes_release(struct setup *setup)
{
	budget_promise(-(int64_t)(setup->promised + setup->promised_snapshot));
	__atomic_fetch_sub(&holders, setup->promised > 0, __ATOMIC_RELAXED);
	setup->promised = setup->promised_snapshot = 0;
}
