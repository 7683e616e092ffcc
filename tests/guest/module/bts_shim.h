/* SPDX-License-Identifier: GPL-2.0 */
/* Forced in ahead of the kernel's bts.c, which touches no register itself: bts_model.c stands in for its callees. */
#include "x86_core.h"

/* The real one is page-aligned, which makes the driver's per-CPU data too large for a module. */
#define debug_store small_debug_store
struct debug_store {
	u64 bts_buffer_base, bts_index, bts_absolute_maximum, bts_interrupt_threshold;
};

#undef pr_fmt
#undef boot_cpu_has
#undef arch_initcall
#define boot_cpu_has(feature) ((feature) == X86_FEATURE_DTES64)
#define perf_allow_kernel(attr) 0
#define perf_pmu_register x86_core_register
#define perf_aux_output_begin watch_output_begin
#define arch_initcall(function)                                                                                        \
	int __init real_driver_init(void)                                                                              \
	{                                                                                                              \
		return function();                                                                                     \
	}
