/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Forced in ahead of the kernel's arm_spe_pmu.c, which then builds for x86 too. Its headers come first, so that only
 * the driver's own text changes meaning.
 */
#include <linux/irq.h>
#include <linux/of_address.h>
#include <linux/of_device.h>
#include <linux/vmalloc.h>

#include "spe_model.h"

#ifndef CONFIG_ARM64
#define ID_AA64DFR0_EL1_PMSVer_IMP 1
#define ID_AA64DFR0_EL1_PMSVer_V1P1 2
#define ID_AA64DFR0_EL1_PMSVer_V1P2 3
#define isb() barrier()
#define dsb(domain) barrier()
#define psb_csync() barrier()
#endif

#undef read_sysreg_s
#undef write_sysreg_s
#define read_sysreg_s spe_model_read
#define write_sysreg_s spe_model_write
#define cpuid_feature_extract_unsigned_field(...) ID_AA64DFR0_EL1_PMSVer_IMP
#define arm64_kernel_unmapped_at_el0() false

#define platform_get_irq(device, index) ((device)->id + 1)
#define irq_is_percpu(irq) true
#define irq_get_percpu_devid_partition spe_model_irq_cpus
#define request_percpu_irq(irq, handler, name, argument) spe_model_request_irq(irq, handler, argument)
#define free_percpu_irq(irq, argument) ((void)(irq))
#define enable_percpu_irq(irq, type) ((void)(irq))
#define disable_percpu_irq(irq) ((void)(irq))
#define perf_aux_output_begin watch_output_begin

#undef pr_fmt
#undef module_init
#undef module_exit
#undef MODULE_DEVICE_TABLE
#define module_init(function)                                                                                          \
	int __init real_driver_init(void)                                                                              \
	{                                                                                                              \
		return function();                                                                                     \
	}
#define module_exit(function)                                                                                          \
	void real_driver_exit(void)                                                                                    \
	{                                                                                                              \
		function();                                                                                            \
	}
#define MODULE_DEVICE_TABLE(type, name)
/* The driver's exit is also called when loading fails. */
#undef __exit
#define __exit
