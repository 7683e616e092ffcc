// SPDX-License-Identifier: MIT
/*
 * /dev/test_pmu. A blocking write waits until the tracer runs and its ring has room, so a test's result does not depend
 * on timing. With O_NONBLOCK it acts as hardware does: it fills the ring and stops, and gives EAGAIN for what is lost.
 */
#include <linux/delay.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "test_pmu.h"

#define MAX_WRITE 65536

static char *models[2];
static int model_count;
module_param_array(models, charp, &model_count, 0444);
MODULE_PARM_DESC(models, "pt, pt-broadwell, spe, spe-little, spe-big, bts or etm");

static unsigned int next_flags;
module_param(next_flags, uint, 0644);
MODULE_PARM_DESC(next_flags, "PERF_AUX_FLAG_* bits with which the next write is published");

static size_t write_here(const u8 *bytes, size_t size, bool may_lose)
{
	unsigned long irq_state;
	size_t written;

	local_irq_save(irq_state);
	written = ring_write(bytes, size, may_lose, next_flags);
	local_irq_restore(irq_state);
	if (written)
		next_flags = 0;
	return written;
}

static ssize_t device_write(struct file *file, const char __user *from, size_t size, loff_t *position)
{
	bool may_lose = file->f_flags & O_NONBLOCK;
	size_t written;
	u8 *bytes;

	if (size == 0 || size > MAX_WRITE)
		return -EMSGSIZE;
	bytes = memdup_user(from, size);
	if (IS_ERR(bytes))
		return PTR_ERR(bytes);
	while (!(written = write_here(bytes, size, may_lose)) && !may_lose && !signal_pending(current))
		msleep_interruptible(1);
	kfree(bytes);
	if (written)
		return (ssize_t)written;
	return may_lose ? -EAGAIN : -ERESTARTSYS;
}

static const struct file_operations operations = { .owner = THIS_MODULE, .write = device_write };
static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR, .name = "test_pmu", .fops = &operations, .mode = 0666
};

static int __init test_pmu_init(void)
{
	int err = 0;

	for (int i = 0; i < model_count && !err; i++) {
		const struct model *model = model_find(models[i]);

		err = model ? tracer_register(model) : -EINVAL;
	}
	if (!err)
		err = misc_register(&device);
	if (err)
		tracer_unregister_all();
	return err;
}

static void __exit test_pmu_exit(void)
{
	misc_deregister(&device);
	tracer_unregister_all();
}

module_init(test_pmu_init);
module_exit(test_pmu_exit);
MODULE_DESCRIPTION("A stand-in for trace hardware, for the tests of tracefs");
MODULE_LICENSE("Dual MIT/GPL");
