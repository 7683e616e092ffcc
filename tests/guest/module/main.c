// SPDX-License-Identifier: GPL-2.0
/* Loads a model with its driver, and lets a source of trace wait for the ring's reader. */
#include <linux/delay.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/sched/signal.h>

#include "model.h"

#include "kernel/events/internal.h"

#define PATIENCE_SECONDS 90UL

static DEFINE_PER_CPU(struct perf_output_handle *, handles);

void *watch_output_begin(struct perf_output_handle *handle, struct perf_event *event)
{
	*this_cpu_ptr(&handles) = handle;
	return perf_aux_output_begin(handle, event);
}

/* The reader must have taken all that it was woken for. It cannot be expected to know of more. */
static bool has_room(void)
{
	const struct perf_output_handle *handle = *this_cpu_ptr(&handles);
	const struct perf_buffer *ring;

	if (!model_is_on() || !handle || !handle->event)
		return false;
	ring = handle->rb;
	return ring->aux_overwrite || READ_ONCE(ring->user_page->aux_tail) >= ring->aux_wakeup;
}

int await_room(void)
{
	unsigned long deadline = jiffies + PATIENCE_SECONDS * HZ;

	for (;;) {
		local_irq_disable();
		if (has_room())
			return 0;
		local_irq_enable();
		if (fatal_signal_pending(current))
			return -EINTR;
		if (time_after(jiffies, deadline))
			return -ETIMEDOUT;
		usleep_range(500, 1000);
	}
}

static int __init load(void)
{
	int err = model_init();

	if (err)
		return err;
	work_init();
	err = misc_register(&player_device);
	if (!err && !proc_create("model", 0666, NULL, &work_operations)) {
		misc_deregister(&player_device);
		err = -ENOMEM;
	}
	if (err)
		model_exit();
	return err;
}

static void __exit unload(void)
{
	remove_proc_entry("model", NULL);
	misc_deregister(&player_device);
	work_exit();
	model_exit();
}

module_init(load);
module_exit(unload);
MODULE_DESCRIPTION("A model of trace hardware, for the tests of tracefs");
MODULE_LICENSE("GPL");
