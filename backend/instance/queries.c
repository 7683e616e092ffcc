/* What others may ask of a running instance. Each answer is taken under its `state` lock. */
#include "backend/instance/internal.h"

#include "budget.h"

#include <inttypes.h>

struct capture *instance_refresh(struct instance *instance, int cpu)
{
	GUARD(&instance->state);
	cpuset_each(each, &instance->setup->known) {
		struct cpu_setup *cpu_setup = &instance->setup->cpus[each];
		bool wanted = cpu == ALL_CPUS || cpu == each;

		if (wanted && cpu_setup->running) {
			recorder_expect_data(instance->setup->recorder);
			drain_run(cpu_setup->drain, DRAIN_AS_ROOM_ALLOWS);
		}
		/* Sideband lost on any CPU makes every CPU incomplete. */
		vec_each(group, &cpu_setup->groups)
			if ((*group)->ring && (wanted || (*group)->plan.role == ROLE_SIDEBAND))
				cpu_read_group(cpu_setup, *group);
		if (wanted && cpu_setup->drain)
			drain_publish_positions(cpu_setup->drain);
	}
	return capture_get(instance->setup->capture);
}

bool instance_has_execed(struct instance *instance)
{
	bool begun = false;

	GUARD(&instance->state);
	cpuset_each(cpu, &instance->setup->active) {
		struct cpu_setup *cpu_setup = &instance->setup->cpus[cpu];

		cpu_read(cpu_setup);
		vec_each(group, &cpu_setup->groups)
			begun |= (*group)->has_begun && (*group)->plan.per_task && (*group)->plan.role != ROLE_SIDEBAND;
	}
	return begun;
}

int instance_readings(struct instance *instance, int cpu, reading_list *readings)
{
	GUARD(&instance->state);
	return readings_take(instance->setup, cpu, readings);
}

enum run_state instance_state(struct instance *instance, int cpu)
{
	GUARD(&instance->state);
	if (cpu == ALL_CPUS)
		return instance->run_state;
	if (!cpuset_has(&instance->setup->active, cpu))
		return STATE_IDLE;
	return instance->setup->cpus[cpu].running ? STATE_RUNNING : STATE_STOPPED;
}

void instance_status(struct instance *instance, bool with_state, struct buf *out)
{
	const struct config *config;

	GUARD(&instance->state);
	config = &instance->setup->config;
	if (with_state)
		buf_printf(out, "state %s\n", run_state_names[instance->run_state]);
	buf_printf(out, "engine %s\nmode %s\ntarget ", loops_engine(), mode_names[config->fixed.overwrite]);
	target_print(&config->target, out);
	buf_printf(out,
		   "\nmemory_bytes %" PRIu64 "\ntriggered %" PRIu64 "\nclock monotonic\nrealtime_offset_ns %" PRId64
		   "\n",
		   budget_used(), instance->triggered, realtime_offset_ns());
}

void instance_print_status(struct instance *instance, struct buf *out)
{
	instance_status(instance, true, out);
}

void instance_print_control(struct instance *instance, int cpu, struct buf *out)
{
	GUARD(&instance->state);
	config_print(&instance->setup->config, cpu, out);
}

uint64_t instance_watch(struct instance *instance, struct waiter *waiter, uint64_t seen)
{
	GUARD(&instance->state);
	if (waiter && instance->version == seen)
		waiter_add(&instance->waiters, waiter);
	return instance->version;
}

void instance_unwatch(struct instance *instance, struct waiter *waiter)
{
	GUARD(&instance->state);
	waiter_remove(&instance->waiters, waiter);
}

struct cursor *instance_cursor(struct instance *instance, int cpu, enum cursor_kind kind, struct job *wake)
{
	GUARD(&instance->state);
	return cursor_open(instance->setup->capture, cpu, kind, wake);
}

uint64_t instance_window(struct instance *instance)
{
	GUARD(&instance->state);
	return instance->setup->config.window_ns;
}

struct stream *instance_open_notices(struct instance *instance, struct job *wake)
{
	return text_log_open(instance->notices, wake);
}

struct stream *instance_open_intervals(struct instance *instance, struct job *wake)
{
	GUARD(&instance->state);
	return text_log_open(instance->intervals, wake);
}
