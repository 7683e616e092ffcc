/* Freezing a copy of an instance while it goes on. */
#include "backend/instance/internal.h"
#include "backend/symbols/kernel_copy.h"
#include "budget.h"
#include "error_log.h"
#include "resident.h"

#include <inttypes.h>

/* One CPU's overwriting AUX ring, on its way to the snapshot. */
struct staged {
	int cpu;
	struct chunk *chunk;
	struct history history;
};

typedef VEC(struct staged) staging;

static void staging_fini(staging *stages)
{
	vec_each(stage, stages)
		chunk_put(stage->chunk);
	vec_fini(stages);
}

static bool is_tracing(const struct setup *setup, int cpu)
{
	const struct cpu_setup *cpu_setup = &setup->cpus[cpu];

	return cpu_setup->running && cpu_setup->rings[RING_TRACE] && cpu_setup->rings[RING_TRACE]->aux.size;
}

static uint64_t staging_bytes(const struct setup *setup)
{
	uint64_t bytes = 0;

	cpuset_each(cpu, &setup->active)
		bytes += setup->config.fixed.overwrite && is_tracing(setup, cpu) ? setup->cpus[cpu].sizes.aux : 0;
	return bytes;
}

/* Page faults would be most of the pause, so with `touch` they are taken before it. */
static bool stage(const struct setup *setup, staging *stages, bool touch)
{
	cpuset_each(cpu, &setup->active) {
		struct chunk *chunk;

		if (!setup->config.fixed.overwrite || !is_tracing(setup, cpu))
			continue;
		chunk = vec_reserve(stages, 1) ? chunk_new(setup->cpus[cpu].sizes.aux, true) : NULL;
		if (!chunk)
			return false;
		stages->items[stages->count++] = (struct staged){ .cpu = cpu, .chunk = chunk };
		if (touch)
			chunk_touch(chunk);
	}
	return true;
}

/* All tracers stop before any is copied, or a thread that moved could be missing from both CPUs. */
static bool pause_and_copy(struct instance *instance, staging *stages, reading_list *readings, uint64_t *paused_ns)
{
	struct setup *setup = instance->setup;
	bool read;

	GUARD(&instance->state);
	cpuset_each(cpu, &setup->active)
		if (!setup->awaiting_exec)
			tracing_pause(setup->cpus[cpu].drain, GAP_SNAPSHOT);
	*paused_ns = now_ns();
	read = !readings_take(setup, ALL_CPUS, readings);
	vec_each(stage, stages) {
		struct drain *drain = setup->cpus[stage->cpu].drain;

		history_read(drain, &stage->history);
		aux_piece_copy(stage->chunk->bytes, &stage->history.piece, 0, aux_piece_bytes(&stage->history.piece));
		tracing_resume(drain);
	}
	cpuset_each(cpu, &setup->active)
		tracing_resume(setup->cpus[cpu].drain);
	return read;
}

static bool finish_capture(const struct setup *setup, struct capture *frozen, const staging *stages, uint64_t paused_ns)
{
	vec_each(stage, stages) {
		struct lane *lane = capture_lane(frozen, stage->cpu);

		if (lane_adopt_aux(lane, &stage->history.piece, stage->chunk, paused_ns))
			return false;
		history_list_holes(&stage->history, lane);
	}
	/* This data is still in the rings because the backlog was full. */
	cpuset_each(cpu, &setup->active) {
		for (enum backlog_kind kind = 0; kind < BACKLOG_KINDS; kind++) {
			uint64_t left = drain_left_behind(setup->cpus[cpu].drain, kind);

			if (left)
				lane_note_gap(capture_lane(frozen, cpu), GAP_UNDRAINED, kind == BACKLOG_TRACE, 0, left,
					      paused_ns);
		}
	}
	return true;
}

static int no_room(uint64_t needed, struct error *err)
{
	return error_set(err, ENOMEM,
			 "a snapshot needs %" PRIu64 " bytes, and memory= allows %" PRIu64 " of its %" PRIu64
			 "; remove older snapshots, or lower backlog or aux",
			 needed, budget_room(), budget_limit());
}

static bool fits(uint64_t bytes)
{
	RANKED(RANK_CAPTURE);
	return !resident_admit(0) && !resident_admit(bytes);
}

/* The trace matters more than the copy, so the snapshot is kept even without one. */
static void keep_kernel_code(struct capture *snapshot)
{
	struct error err;

	if (!kernel_copy_take(snapshot))
		return;
	error_format(&err, ENOMEM,
		     "memory= has no room for the snapshot's copy of the kernel's code; decode it before `clear`");
	error_log_add("snapshot", NULL, &err);
}

static int freeze(struct instance *instance, struct frozen *frozen, bool hurry, uint64_t *paused_ns, struct error *err)
{
	struct setup *setup = instance->setup;
	staging stages SCOPED(staging_fini) = { 0 };
	uint64_t logs = text_log_bytes(instance->notices) + text_log_bytes(instance->intervals);
	/* A trigger has reserved no room for the logs, and must not fail for want of it. */
	uint64_t needed = staging_bytes(setup) + (hurry ? 0 : logs);
	struct capture *live;

	if (needed > budget_room())
		return no_room(needed, err);
	if (!hurry && !fits(needed))
		return resident_refusal(err);
	if (!stage(setup, &stages, !hurry) || !pause_and_copy(instance, &stages, &frozen->readings, paused_ns))
		return error_oom(err);
	recorder_drain_sideband(setup->recorder);
	live = instance_refresh(instance, ALL_CPUS);
	frozen->capture = capture_freeze(live, &needed);
	capture_put(live);
	if (setup->tracer) {
		GUARD(&instance->state);
		instance_switch_newborns(instance, &setup->active);
	}
	if (!frozen->capture)
		return needed > budget_room() ? no_room(needed, err) : error_oom(err);
	frozen->cpus = setup->known;
	if (!cpuset_count(&frozen->cpus))
		machine_known_cpus(&frozen->cpus);
	instance_status(instance, false, &frozen->status);
	frozen->notices = text_log_copy(instance->notices);
	frozen->intervals = text_log_copy(instance->intervals);
	if (!finish_capture(setup, frozen->capture, &stages, *paused_ns) ||
	    config_copy(&frozen->config, &setup->config) || frozen->status.failed || !frozen->notices ||
	    !frozen->intervals)
		return error_oom(err);
	frozen->charged = budget_take(logs) ? 0 : logs;
	keep_kernel_code(frozen->capture);
	return 0;
}

int snapshot_take(struct instance *instance, struct snapshot_request *request, struct frozen *frozen, struct error *err)
{
	struct setup *setup = instance->setup;

	/* Arming the trigger reserved memory for this snapshot. */
	if (!request->name) {
		budget_promise(-(int64_t)setup->promised_snapshot);
		setup->promised_snapshot = 0;
	}
	if (setup->awaiting_exec && instance_has_execed(instance))
		setup->awaiting_exec = false;
	return freeze(instance, frozen, !request->name, &request->paused_ns, err);
}

int instance_snapshot(struct instance *instance, const char *name, struct error *err)
{
	struct snapshot_request request = { .name = name };
	int result;

	GUARD(&instance->control);
	result = instance->keep_snapshot(instance->owner, &request, err);
	if (!result)
		instance_notice(instance, "snapshot", "%s", name);
	return result;
}

void frozen_fini(struct frozen *frozen)
{
	capture_put(frozen->capture);
	config_fini(&frozen->config);
	reading_list_fini(&frozen->readings);
	buf_fini(&frozen->status);
	text_log_put(frozen->notices);
	text_log_put(frozen->intervals);
	budget_give(frozen->charged);
}
