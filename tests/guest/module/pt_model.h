/* SPDX-License-Identifier: GPL-2.0 */
/* The CPU as the PT driver sees it. */
#ifndef PT_MODEL_H
#define PT_MODEL_H

#include "x86_core.h"

extern struct cpuinfo_x86 pt_model_cpu;
u64 pt_model_rdmsr(u32 msr);
void pt_model_wrmsr(u32 msr, u64 value);
void pt_model_cpuid(u32 leaf, u32 subleaf, u32 *a, u32 *b, u32 *c, u32 *d);

void intel_pt_interrupt(void);

#endif
