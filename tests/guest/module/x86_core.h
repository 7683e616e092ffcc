/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the PT and BTS drivers need in order to be modules, which they were not written to be. Their shims include the
 * kernel's headers through this one, before they redefine anything, so that only the driver's own text changes meaning.
 */
#ifndef X86_CORE_H
#define X86_CORE_H

#include <asm/cpu.h>
#include <asm/cpu_device_id.h>
#include <asm/fpu/xstate.h>
#include <asm/insn.h>
#include <asm/intel_ds.h>
#include <asm/io.h>
#include <linux/coredump.h>
#include <linux/debugfs.h>
#include <linux/device.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "model.h"

/* Finds the drivers' callees that the kernel does not export, and then starts the driver. */
int x86_core_start(void);
/* Remembers the PMU, because the drivers have no exit that would unregister it. */
int x86_core_register(struct pmu *pmu, const char *name, int type);

#endif
