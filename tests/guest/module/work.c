// SPDX-License-Identifier: GPL-2.0
/*
 * Numbered units of work. Each takes the next number of its CPU whether or not anything records it, so every loss shows
 * as a jump. Reading /proc/model gives each CPU's totals and registers. A write moves the writer to a CPU and does one
 * of these there:
 *
 *	CPU units N	N units at once, which are lost if the tracer is off or its ring is full
 *	CPU paced N	N units, each of which waits until the tracer is on and has room
 *	CPU rate N	N units every millisecond from now on, from a timer; 0 ends that
 *	CPU NAME	whatever the model's model_cause() does for that name
 */
#include <linux/hrtimer.h>
#include <linux/proc_fs.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>

#include "model.h"

/* Units between two chances for interrupts and the scheduler. */
#define BATCH 16
/* tools/stamps.c knows a stamp by this. */
#define STAMP_FACTOR 0x9e3779b1U
#define STAMP_TERM 0x5bd1e995U

struct worker {
	struct hrtimer timer;
	unsigned int rate;
	u32 offered;
};

static DEFINE_PER_CPU(struct worker, workers);

/* After an interrupt the batch ends early, because the perf core's deferred work must run before more is traced. */
static unsigned int do_batch(unsigned int most, unsigned long ip)
{
	struct worker *worker = this_cpu_ptr(&workers);
	unsigned int done = 0;

	while (done < most) {
		u32 number = worker->offered++, check = number * STAMP_FACTOR + STAMP_TERM;

		done++;
		if (model_unit((u64)check << 32 | number, ip))
			break;
	}
	return done;
}

static int do_units(unsigned int left, bool paced)
{
	while (left) {
		int err = 0;

		if (paced)
			err = await_room();
		else
			local_irq_disable();
		if (err)
			return err;
		left -= do_batch(left < BATCH ? left : BATCH, instruction_pointer(task_pt_regs(current)));
		local_irq_enable();
		cond_resched();
	}
	return 0;
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	struct worker *worker = this_cpu_ptr(&workers);

	/* The timer of a CPU that went offline has been moved to another. */
	if (timer != &worker->timer)
		return HRTIMER_NORESTART;
	do_batch(worker->rate, 0);
	hrtimer_forward_now(timer, NSEC_PER_MSEC);
	return HRTIMER_RESTART;
}

static void set_rate(struct worker *worker, unsigned int rate)
{
	hrtimer_cancel(&worker->timer);
	worker->rate = rate;
	if (rate)
		hrtimer_start(&worker->timer, NSEC_PER_MSEC, HRTIMER_MODE_REL_PINNED_HARD);
}

static int obey(unsigned int cpu, const char *verb, unsigned int count)
{
	int err = 0;

	if (strcmp(verb, "units") == 0)
		return do_units(count, false);
	if (strcmp(verb, "paced") == 0)
		return do_units(count, true);
	if (strcmp(verb, "rate") == 0) {
		set_rate(per_cpu_ptr(&workers, cpu), count);
	} else {
		local_irq_disable();
		err = model_cause(verb);
		local_irq_enable();
	}
	return err;
}

static int obey_on(unsigned int cpu, const char *verb, unsigned int count)
{
	cpumask_var_t before;
	int err;

	if (!alloc_cpumask_var(&before, GFP_KERNEL))
		return -ENOMEM;
	cpumask_copy(before, current->cpus_ptr);
	err = set_cpus_allowed_ptr(current, cpumask_of(cpu));
	if (!err) {
		err = obey(cpu, verb, count);
		set_cpus_allowed_ptr(current, before);
	}
	free_cpumask_var(before);
	return err;
}

static ssize_t work_write(struct file *file, const char __user *from, size_t size, loff_t *position)
{
	char line[64] = "", verb[16];
	unsigned int cpu, count = 0;

	if (size >= sizeof(line))
		return -EINVAL;
	if (copy_from_user(line, from, size))
		return -EFAULT;
	if (sscanf(line, "%u %15s %u", &cpu, verb, &count) < 2 || cpu >= nr_cpu_ids)
		return -EINVAL;
	return obey_on(cpu, verb, count) ?: (ssize_t)size;
}

static int work_show(struct seq_file *out, void *unused)
{
	for (int cpu = 0; cpu < nr_cpu_ids; cpu++) {
		seq_printf(out, "cpu%d offered=%u ", cpu, per_cpu_ptr(&workers, cpu)->offered);
		model_show(out, cpu);
		seq_putc(out, '\n');
	}
	return 0;
}

static int work_open(struct inode *inode, struct file *file)
{
	return single_open(file, work_show, NULL);
}

const struct proc_ops work_operations = {
	.proc_open = work_open,
	.proc_read = seq_read,
	.proc_lseek = seq_lseek,
	.proc_write = work_write,
	.proc_release = single_release,
};

void work_init(void)
{
	for (int cpu = 0; cpu < nr_cpu_ids; cpu++) {
		struct hrtimer *timer = &per_cpu_ptr(&workers, cpu)->timer;

		hrtimer_init(timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
		timer->function = tick;
	}
}

void work_exit(void)
{
	for (int cpu = 0; cpu < nr_cpu_ids; cpu++)
		set_rate(per_cpu_ptr(&workers, cpu), 0);
}
