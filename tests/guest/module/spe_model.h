/* SPDX-License-Identifier: GPL-2.0 */
/* The CPU and the interrupt controller as the SPE driver sees them. */
#ifndef SPE_MODEL_H
#define SPE_MODEL_H

#include <linux/interrupt.h>
#include <linux/module.h>
#include <linux/perf/arm_pmu.h>
#include <linux/platform_device.h>

#include "model.h"

#ifndef CONFIG_ARM64
/* As on arm64, but without the fields that all of SPE's registers share. */
#define sys_reg(op0, op1, crn, crm, op2) ((crm) << 8 | (op2) << 5)
#include <asm/sysreg.h>
#endif

u64 spe_model_read(u32 name);
void spe_model_write(u64 value, u32 name);

/* Each device has one interrupt, whose number is the device's id plus 1. */
int spe_model_irq_cpus(int irq, struct cpumask *cpus);
int spe_model_request_irq(int irq, irq_handler_t handler, void __percpu *argument);

#endif
