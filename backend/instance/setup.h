/*
 * A configuration in force: its groups, rings and lanes.
 *
 * A change builds a whole new setup beside the old one, sharing by reference whatever stays the same. All that can
 * fail happens then, so a refusal just frees the new one. Committing it cannot fail.
 */
#pragma once

#include "backend/instance/event_group.h"
#include "backend/rings/clock.h"
#include "backend/rings/recorder.h"

struct sizes {
	uint64_t ring, aux, backlog, sideband;
};

/* One CPU's part. */
struct cpu_setup {
	bool running;
	bool needs[RING_KINDS];
	bool continues; /* it has the lane that it had before */
	struct sizes sizes;
	struct lane *lane; /* NULL where the CPU has no events */
	struct mapped_ring *rings[RING_KINDS];
	/* Maps the kernel's event ids to the capture's; the rings use it after the commit. */
	struct map ids[RING_SIGNAL];
	struct drain *drain;
	uint64_t broken_ns; /* when its rings were closed to make way for others */
	group_list groups;
};

struct setup {
	struct config config;
	struct capture *capture;
	struct cpu_setup *cpus; /* by CPU number */
	struct cpuset known, active;
	struct recorder *recorder;
	struct roster roster;
	struct event_group *watch, *keeper;
	struct perf_clock clock;
	bool clock_known, awaiting_exec;
	bool restarts;   /* it began a new capture */
	bool zeroes;     /* it also began every total again from 0 */
	bool same_tasks; /* some events go on from the old setup, so new ones must be on the same tasks */
	const struct tracer *tracer;
	struct map entry_of; /* from an entry's uid to its index */
	VEC(size_t) row_of;  /* from an entry's index to its row in the summed counters */
	size_t rows;
	uint64_t promised, promised_snapshot;
	int halvings;
	struct buf left_out; /* what it had to go without, as NUL-ended lines for `notices` */
	bool splits_backlog; /* memory= has no room for a whole backlog each for samples and trace, so each gets half */
};

struct instance;

/* A setup with no events, or NULL without memory. */
struct setup *setup_new(void);
void setup_free(struct setup *setup);
/*
 * Builds the setup for a change. A failure leaves the instance's current setup as it was, unless *evicted is set: then
 * some of its events were closed to make way, and it must be rebuilt. Optional events that the kernel refuses are
 * removed from the change.
 */
int setup_build(struct instance *instance, struct change *change, struct setup **built, bool *evicted,
		struct error *err);
/* Declares the new groups' events in the capture, and maps the kernel's ids to theirs. */
int setup_declare(struct setup *setup, const struct setup *old, struct error *err);

/*
 * Picks each CPU's ring and backlog sizes. The defaults are halved at least `halvings` times, and then until everything
 * fits.
 */
int sizes_fit(struct setup *setup, const struct setup *old, int halvings, struct error *err);
uint64_t sizes_locked(const struct setup *setup);
/* Whether halving once more would lock less memory. */
bool sizes_can_shrink(const struct setup *setup);
/* Only a default size can be halved, and only while that CPU's AUX ring is not mapped. */
bool sizes_can_halve_aux(const struct setup *setup, int cpu);
void sizes_halve_aux(struct setup *setup, int cpu);
int sizes_explain_locked(const struct setup *setup, uint64_t allowed, struct error *err);
struct ring_shape cpu_ring_shape(const struct setup *setup, int cpu, enum ring_kind kind);
void sizes_promise(struct setup *setup);
void sizes_release(struct setup *setup);
