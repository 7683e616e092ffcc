// SPDX-License-Identifier: GPL-2.0
#include <linux/kprobes.h>

#include "x86_core.h"

static int (*add_exclusive)(unsigned int what);
static void (*del_exclusive)(unsigned int what);
static void (*itrace_started)(struct perf_event *event);
static long (*copy_aux)(struct perf_output_handle *aux, struct perf_output_handle *to, unsigned long start,
			unsigned long end);
static struct pmu *registered;

int x86_add_exclusive(unsigned int what);
int x86_add_exclusive(unsigned int what)
{
	return add_exclusive(what);
}

void x86_del_exclusive(unsigned int what);
void x86_del_exclusive(unsigned int what)
{
	del_exclusive(what);
}

void perf_event_itrace_started(struct perf_event *event)
{
	itrace_started(event);
}

long perf_output_copy_aux(struct perf_output_handle *aux, struct perf_output_handle *to, unsigned long start,
			  unsigned long end)
{
	return copy_aux(aux, to, start, end);
}

int __init x86_core_start(void)
{
	/* The look-up is not exported either, but a probe on it tells its address. */
	struct kprobe probe = { .symbol_name = "kallsyms_lookup_name" };
	void *(*look_up)(const char *name);
	int err = register_kprobe(&probe);

	if (err)
		return err;
	/* With indirect branch tracking, the probe lies just after the function's first instruction. */
	look_up = (void *)(probe.addr - (IS_ENABLED(CONFIG_X86_KERNEL_IBT) ? ENDBR_INSN_SIZE : 0));
	unregister_kprobe(&probe);
	add_exclusive = look_up("x86_add_exclusive");
	del_exclusive = look_up("x86_del_exclusive");
	itrace_started = look_up("perf_event_itrace_started");
	copy_aux = look_up("perf_output_copy_aux");
	return add_exclusive && del_exclusive && itrace_started && copy_aux ? real_driver_init() : -ENOENT;
}

int x86_core_register(struct pmu *pmu, const char *name, int type)
{
	pmu->module = THIS_MODULE;
	registered = pmu;
	return perf_pmu_register(pmu, name, type);
}

void model_exit(void)
{
	perf_pmu_unregister(registered);
}
