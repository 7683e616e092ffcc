// SPDX-License-Identifier: GPL-2.0
/* Arm SPE's profiling buffer. A unit of work is one record of a load, with its stamp as the data address. */
#include <linux/timex.h>

#include "spe_model.h"

#define MAX_DEVICES 2
#define MAX_RECORD 64
#define LEAST_RECORD 29
#define REGISTERS 16
#define NON_SECURE BIT_ULL(63)

/* The kernel's names for these bits differ between its versions. */
#define LIMIT_ENABLE BIT(0)
#define CONTROL_USER BIT(0)
#define STATUS_FULL BIT(0)
#define STATUS_COLLISION BIT(16)
#define STATUS_SERVICE BIT(17)
#define STATUS_DATA_LOST BIT(19)
/* Every filter, data sources, a least interval of 1,024, records of up to 64 bytes, and counters of 12 bits. */
#define SAMPLING_ID 0x26417

static unsigned int record = MAX_RECORD;
module_param(record, uint, 0444);
MODULE_PARM_DESC(record, "a unit's size, from 29 to 64 bytes, padding included");

static unsigned int align = 6;
module_param(align, uint, 0444);
MODULE_PARM_DESC(align, "log2 of the boundary on which the write pointer must start");

static bool cuts;
module_param(cuts, bool, 0644);
MODULE_PARM_DESC(cuts, "write up to the limit and report lost data, and do not stop a record short of it");

static unsigned long clusters[MAX_DEVICES];
static int cluster_count;
module_param_array(clusters, ulong, &cluster_count, 0444);
MODULE_PARM_DESC(clusters, "a mask of CPUs for each PMU; without it, one PMU covers all");

struct spe_unit {
	u64 registers[REGISTERS];
	irq_handler_t handler;
	void *argument;
	int irq;
	u64 bytes, units, interrupts, last_control;
};

static DEFINE_PER_CPU(struct spe_unit, units);
static struct platform_device *devices[MAX_DEVICES];

/* The registers differ only in CRm, which is 9 or 10, and in op2. */
static u64 *reg(struct spe_unit *spe, u32 name)
{
	return &spe->registers[(name >> 8 & 1) << 3 | (name >> 5 & 7)];
}

u64 spe_model_read(u32 name)
{
	if (name == SYS_PMBIDR_EL1)
		return align;
	return name == SYS_PMSIDR_EL1 ? SAMPLING_ID : *reg(this_cpu_ptr(&units), name);
}

void spe_model_write(u64 value, u32 name)
{
	struct spe_unit *spe = this_cpu_ptr(&units);

	*reg(spe, name) = value;
	if (name == SYS_PMSCR_EL1 && value)
		spe->last_control = value;
}

static bool irq_reaches(int irq, int cpu)
{
	return !cluster_count || (cpu < BITS_PER_LONG && (clusters[irq - 1] & BIT(cpu)));
}

int spe_model_irq_cpus(int irq, struct cpumask *cpus)
{
	cpumask_clear(cpus);
	for (int cpu = 0; cpu < nr_cpu_ids; cpu++)
		if (irq_reaches(irq, cpu))
			cpumask_set_cpu(cpu, cpus);
	return 0;
}

int spe_model_request_irq(int irq, irq_handler_t handler, void __percpu *argument)
{
	for (int cpu = 0; cpu < nr_cpu_ids; cpu++) {
		struct spe_unit *spe = per_cpu_ptr(&units, cpu);

		if (!irq_reaches(irq, cpu))
			continue;
		spe->irq = irq;
		spe->handler = handler;
		spe->argument = per_cpu_ptr(argument, cpu);
	}
	return 0;
}

static bool is_on(struct spe_unit *spe)
{
	return (*reg(spe, SYS_PMBLIMITR_EL1) & LIMIT_ENABLE) && (*reg(spe, SYS_PMSCR_EL1) & CONTROL_USER) &&
	       !(*reg(spe, SYS_PMBSR_EL1) & STATUS_SERVICE);
}

bool model_is_on(void)
{
	return is_on(this_cpu_ptr(&units));
}

static u64 room(struct spe_unit *spe)
{
	u64 limit = *reg(spe, SYS_PMBLIMITR_EL1) & PAGE_MASK, pointer = *reg(spe, SYS_PMBPTR_EL1);

	return pointer < limit ? limit - pointer : 0;
}

static void interrupt(struct spe_unit *spe, u64 status)
{
	*reg(spe, SYS_PMBSR_EL1) |= STATUS_SERVICE | STATUS_FULL | status;
	spe->interrupts++;
	spe->handler(spe->irq, spe->argument);
}

/* Returns the bytes that fitted. The buffer counts as full once the largest record would not fit. */
static size_t put_record(struct spe_unit *spe, const u8 *bytes, size_t size)
{
	u64 *pointer = reg(spe, SYS_PMBPTR_EL1);
	size_t fitted = size < room(spe) ? size : room(spe);

	memcpy((void *)*pointer, bytes, fitted); /* NOLINT(performance-no-int-to-ptr) */
	*pointer += fitted;
	spe->bytes += fitted;
	spe->units += fitted == size;
	if (fitted < size)
		interrupt(spe, STATUS_DATA_LOST);
	else if (!cuts && room(spe) < MAX_RECORD)
		interrupt(spe, 0);
	return fitted;
}

bool model_unit(u64 stamp, unsigned long ip)
{
	/* The packets are the instruction's address, the data's address, the kind of operation and the time. */
	u8 bytes[MAX_RECORD] = { [0] = 0xb0, [9] = 0xb2, [18] = 0x49, [20] = 0x71 };
	struct spe_unit *spe = this_cpu_ptr(&units);
	u64 pc = ip | NON_SECURE, time = get_cycles(), before = spe->interrupts;

	if (!is_on(spe))
		return false;
	memcpy(bytes + 1, &pc, sizeof(pc));
	memcpy(bytes + 10, &stamp, sizeof(stamp));
	memcpy(bytes + 21, &time, sizeof(time));
	put_record(spe, bytes, record);
	return spe->interrupts != before;
}

size_t model_play(const u8 *bytes, size_t size)
{
	return model_is_on() ? put_record(this_cpu_ptr(&units), bytes, size) : 0;
}

/* Ends the buffer here. "collision" says that a sample was not taken, and "cut" that the last record is not whole. */
int model_cause(const char *name)
{
	if (!model_is_on())
		return -EAGAIN;
	if (strcmp(name, "collision") == 0)
		interrupt(this_cpu_ptr(&units), STATUS_COLLISION);
	else if (strcmp(name, "cut") == 0)
		interrupt(this_cpu_ptr(&units), STATUS_DATA_LOST);
	else
		return -EINVAL;
	return 0;
}

void model_show(struct seq_file *out, int cpu)
{
	struct spe_unit *spe = per_cpu_ptr(&units, cpu);

	seq_printf(out, "on=%d units=%llu bytes=%llu interrupts=%llu", is_on(spe), spe->units, spe->bytes,
		   spe->interrupts);
	seq_printf(out, " control=0x%llx interval=0x%llx filters=0x%llx latency=%llu", spe->last_control,
		   *reg(spe, SYS_PMSIRR_EL1), *reg(spe, SYS_PMSFCR_EL1), *reg(spe, SYS_PMSLATFR_EL1));
}

int __init model_init(void)
{
	int err = record < LEAST_RECORD || record > MAX_RECORD ? -EINVAL : real_driver_init();

	for (int id = 0; !err && id < (cluster_count ?: 1); id++) {
		devices[id] = platform_device_register_simple(ARMV8_SPE_PDEV_NAME, id, NULL, 0);
		err = PTR_ERR_OR_ZERO(devices[id]);
		if (err)
			model_exit();
	}
	return err;
}

void model_exit(void)
{
	for (int id = 0; id < MAX_DEVICES; id++)
		platform_device_unregister(devices[id]);
	real_driver_exit();
}
