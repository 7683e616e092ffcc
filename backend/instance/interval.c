/* The lines of `intervals`: what each counter gained since the last reading. */
#include "backend/instance/internal.h"

static void add_line(struct buf *out, const struct reading *now, const struct counts *before, uint64_t start_ns,
		     uint64_t tick_ns)
{
	struct counts delta = { now->counts.raw - before->raw, now->counts.enabled_ns - before->enabled_ns,
				now->counts.running_ns - before->running_ns };

	buf_decimal(out, tick_ns);
	if (now->cpu == ALL_CPUS)
		buf_printf(out, "\t-\t%s\t", now->event->name);
	else
		buf_printf(out, "\t%d\t%s\t", now->cpu, now->event->name);
	/*
	 * Enabled for no time, as when the target slept, it truly counted 0. Enabled and never running, it is unknown.
	 */
	if (!now->present || (delta.enabled_ns && !delta.running_ns))
		buf_char(out, '-');
	else
		reading_print_value(now->event, now->event->is_level ? now->scaled : counts_scale(&delta), out);
	if (delta.enabled_ns)
		buf_printf(out, "\t%.4f\t",
			   (double)min_u64(delta.running_ns, delta.enabled_ns) / (double)delta.enabled_ns);
	else
		buf_str(out, "\t-\t");
	buf_decimal(out, start_ns);
	buf_char(out, '\n');
}

static uint64_t key_of(const struct reading *reading)
{
	return reading->uid * MAX_CPUS + (uint64_t)reading->cpu;
}

static void read_interval(struct instance *instance, bool report)
{
	static const struct counts zero;
	reading_list now SCOPED(reading_list_fini) = { 0 }, before = instance->interval_base;
	struct map earlier = { 0 };
	/* The counters are read one after another, but a tick has one time, so that its rows can be grouped. */
	uint64_t tick_ns = now_ns();
	SCOPED_BUF(lines);

	/* Without memory this interval merges into the next, and nothing is lost. */
	if (!instance->setup->config.interval_ns || instance_readings(instance, ALL_CPUS, &now))
		return;
	vec_each(reading, &before)
		lines.failed |= !map_set_pointer(&earlier, key_of(reading), &reading->counts);
	vec_each(reading, &now) {
		const struct counts *counts = map_pointer(&earlier, key_of(reading));

		if (report && (reading->cpu == ALL_CPUS || cpuset_has(&instance->setup->active, reading->cpu)))
			add_line(&lines, reading, counts ? counts : &zero, instance->interval_start_ns, tick_ns);
	}
	map_fini(&earlier);
	if (lines.failed)
		return;
	text_log_add(instance->intervals, &lines);
	instance->interval_start_ns = tick_ns;
	instance->interval_base = now;
	now = before;
}

void interval_close(struct instance *instance)
{
	read_interval(instance, true);
}

void interval_rebase(struct instance *instance)
{
	read_interval(instance, false);
}

void interval_tick(struct job *job)
{
	struct instance *instance = CONTAINER_OF(job, struct instance, interval_job);

	GUARD(&instance->control);
	if (instance->run_state == STATE_RUNNING)
		interval_close(instance);
}
