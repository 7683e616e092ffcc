// SPDX-License-Identifier: GPL-2.0
/*
 * What a process writes to /dev/model becomes the trace of the CPU that it runs on. One write is a whole number of
 * packets, and no interrupt is taken inside it.
 *
 * A blocking write waits until the tracer is on and has room, so a test's result does not depend on timing. With
 * O_NONBLOCK it acts as hardware does: it fills the ring and stops, and gives EAGAIN for what is lost.
 */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/uaccess.h>

#include "model.h"

/* Well under a page, so that one write cannot pass both the driver's interrupt mark and its stop mark. */
#define MAX_WRITE 1024

static ssize_t player_write(struct file *file, const char __user *from, size_t size, loff_t *position)
{
	u8 bytes[MAX_WRITE];
	size_t written;
	int err = 0;

	if (size == 0 || size > MAX_WRITE)
		return -EMSGSIZE;
	if (copy_from_user(bytes, from, size))
		return -EFAULT;
	if (file->f_flags & O_NONBLOCK)
		local_irq_disable();
	else
		err = await_room();
	if (err)
		return err;
	written = model_play(bytes, size);
	local_irq_enable();
	return written ? (ssize_t)written : -EAGAIN;
}

static const struct file_operations operations = { .owner = THIS_MODULE, .write = player_write };
struct miscdevice player_device = { .minor = MISC_DYNAMIC_MINOR, .name = "model", .fops = &operations, .mode = 0666 };
