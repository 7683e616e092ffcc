/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A module is a driver, a model of its hardware, and the two sources of things to trace: work.c, which makes numbered
 * units, and player.c, which takes a given stream. This is what they need from each other.
 */
#ifndef MODEL_H
#define MODEL_H

#include <linux/perf_event.h>
#include <linux/seq_file.h>

/* Each model defines these. */
int model_init(void);
void model_exit(void);
void model_show(struct seq_file *out, int cpu);

/* These too. They act on the calling CPU, with interrupts off. */
bool model_is_on(void);
/* Traces one unit of work that was done at `ip`, if the tracer is on. Returns whether it took an interrupt. */
bool model_unit(u64 stamp, unsigned long ip);
/* Writes whole packets as they are, and returns how many of their bytes reached the ring. */
size_t model_play(const u8 *bytes, size_t size);
/* Causes something that only this kind of hardware does. An unknown name gives -EINVAL. */
int model_cause(const char *name);

/* The shims give the driver's entry points these names. */
int real_driver_init(void);
void real_driver_exit(void);

/* The shims send the driver's perf_aux_output_begin() here, so that main.c can find the ring. */
void *watch_output_begin(struct perf_output_handle *handle, struct perf_event *event);
/* Returns 0 with interrupts off, once the tracer is on and its reader has caught up. On an error they are on. */
int await_room(void);

extern const struct proc_ops work_operations;
void work_init(void);
void work_exit(void);

extern struct miscdevice player_device;

#endif
