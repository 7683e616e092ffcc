/* SPDX-License-Identifier: GPL-2.0 */
/* Forced in ahead of the kernel's pt.c. */
#include "pt_model.h"

#undef pr_fmt
#undef rdmsrl
#undef boot_cpu_has
#undef arch_initcall
#define rdmsrl(msr, value) ((value) = pt_model_rdmsr(msr))
#define wrmsrl pt_model_wrmsr
#define rdmsrl_safe_on_cpu(cpu, msr, value) (*(value) = 0)
#define cpuid(leaf, ...) pt_model_cpuid(leaf, 0, __VA_ARGS__)
#define cpuid_count pt_model_cpuid
#define boot_cpu_has(feature) ((feature) == X86_FEATURE_INTEL_PT)
#define boot_cpu_data pt_model_cpu
#define perf_pmu_register x86_core_register
#define perf_aux_output_begin watch_output_begin
#define arch_initcall(function)                                                                                        \
	int __init real_driver_init(void)                                                                              \
	{                                                                                                              \
		return function();                                                                                     \
	}

/* The guest's own copy of the driver, which found no hardware, has exported the same names. */
#undef EXPORT_SYMBOL_GPL
#define EXPORT_SYMBOL_GPL(symbol)
