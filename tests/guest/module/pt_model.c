// SPDX-License-Identifier: GPL-2.0
/*
 * Intel PT's registers and its output unit, which walks a table of physical addresses (ToPA), as Intel's manual
 * describes them. A unit of work is one PTW packet that holds its stamp.
 */
#include "pt_model.h"

#define ENTRY_END 1
#define ENTRY_INT 4
#define ENTRY_STOP 16
#define ENTRY_ADDRESS GENMASK_ULL(51, 12)
#define ADDRESS_REGISTERS 8
/* With only one entry, the interrupt comes this long before the region's end. */
#define EARLY_PMI_BYTES 512
#define LEAF_PT 0x14

static char *generation = "skylake";
module_param(generation, charp, 0444);
MODULE_PARM_DESC(generation, "broadwell, skylake or sapphire");

static unsigned int skid = 64;
module_param(skid, uint, 0644);
MODULE_PARM_DESC(skid, "bytes that are written between raising an interrupt and taking it");

struct kind {
	const char *name;
	u8 model;
	u32 cpuid[2][3]; /* EAX, EBX and ECX of the two subleaves of LEAF_PT */
};

static const struct kind kinds[] = {
	{ "broadwell", 0x3d, { { 0, 0x01, 1 } } },
	{ "skylake", 0x55, { { 1, 0x0f, 7 }, { 0x02490002, 0x003f3fff } } },
	{ "sapphire", 0x8f, { { 1, 0x5f, 7 }, { 0x02490002, 0x003f003f } } },
};

struct pt_unit {
	u64 ctl, status, base, address[ADDRESS_REGISTERS];
	u32 index, offset; /* the halves of OUTPUT_MASK_PTRS; without ToPA, `index` is the mask */
	u32 since_psb, skid_left;
	bool pmi_raised, just_enabled;
	u64 bytes, units, interrupts, stops, enables, faults, last_ctl;
};

static const struct kind *kind;
static DEFINE_PER_CPU(struct pt_unit, units);
struct cpuinfo_x86 pt_model_cpu;

static bool has_many_entries(void)
{
	return kind->cpuid[0][2] & BIT(1);
}

static bool counts_psb_bytes(void)
{
	return kind->cpuid[0][1] & BIT(1);
}

/* The driver's only other leaf gives the ratio of the TSC to the crystal clock. */
void pt_model_cpuid(u32 leaf, u32 subleaf, u32 *a, u32 *b, u32 *c, u32 *d)
{
	*a = leaf == LEAF_PT ? kind->cpuid[subleaf][0] : 2;
	*b = leaf == LEAF_PT ? kind->cpuid[subleaf][1] : 168;
	*c = leaf == LEAF_PT ? kind->cpuid[subleaf][2] : 0;
	*d = 0;
}

u64 pt_model_rdmsr(u32 msr)
{
	const struct pt_unit *pt = raw_cpu_ptr(&units);

	switch (msr) {
	case MSR_PLATFORM_INFO:
		return 20 << 8; /* the guest's 2 GHz, in steps of 100 MHz */
	case MSR_IA32_RTIT_CTL:
		return pt->ctl;
	case MSR_IA32_RTIT_STATUS:
		return pt->status | (u64)pt->since_psb << 32;
	case MSR_IA32_RTIT_OUTPUT_BASE:
		return pt->base;
	case MSR_IA32_RTIT_OUTPUT_MASK:
		return 0x7f | (u64)pt->index << 7 | (u64)pt->offset << 32;
	default:
		WARN(1, "model: read of MSR %x", msr);
		return 0;
	}
}

static void write_ctl(struct pt_unit *pt, u64 value)
{
	if (value & ~pt->ctl & RTIT_CTL_TRACEEN) {
		pt->enables++;
		pt->just_enabled = true;
		pt->last_ctl = value;
	}
	pt->ctl = value;
}

void pt_model_wrmsr(u32 msr, u64 value)
{
	struct pt_unit *pt = this_cpu_ptr(&units);
	bool allowed_while_on = msr == MSR_IA32_RTIT_CTL && (value == pt->ctl || !(value & RTIT_CTL_TRACEEN));

	if ((pt->ctl & RTIT_CTL_TRACEEN) && !allowed_while_on) {
		WARN(!pt->faults++, "model: a real CPU would fault on writing %llx to MSR %x", value, msr);
		return;
	}
	switch (msr) {
	case MSR_IA32_RTIT_CTL:
		write_ctl(pt, value);
		break;
	case MSR_IA32_RTIT_STATUS:
		pt->status = value & (RTIT_STATUS_ERROR | RTIT_STATUS_STOPPED);
		pt->since_psb = value >> 32 & 0x1ffff;
		break;
	case MSR_IA32_RTIT_OUTPUT_BASE:
		pt->base = value;
		break;
	case MSR_IA32_RTIT_OUTPUT_MASK:
		pt->index = (u32)value >> 7;
		pt->offset = value >> 32;
		break;
	case MSR_IA32_RTIT_ADDR0_A ... MSR_IA32_RTIT_ADDR3_B:
		pt->address[msr - MSR_IA32_RTIT_ADDR0_A] = value;
		break;
	default:
		WARN(1, "model: write of MSR %x", msr);
	}
}

static bool is_on(const struct pt_unit *pt)
{
	return (pt->ctl & RTIT_CTL_TRACEEN) && !(pt->status & (RTIT_STATUS_ERROR | RTIT_STATUS_STOPPED));
}

bool model_is_on(void)
{
	return is_on(this_cpu_ptr(&units));
}

static u64 current_entry(const struct pt_unit *pt)
{
	return ((u64 *)phys_to_virt(pt->base))[pt->index];
}

static void leave_region(struct pt_unit *pt)
{
	/* A stop leaves the pointers at the end of the full region, and may cut a packet. */
	if (current_entry(pt) & ENTRY_STOP) {
		pt->status |= RTIT_STATUS_STOPPED;
		pt->stops++;
		return;
	}
	pt->offset = 0;
	pt->index++;
	if (current_entry(pt) & ENTRY_END) {
		pt->base = current_entry(pt) & ENTRY_ADDRESS;
		pt->index = 0;
	}
}

static void put_by_topa(struct pt_unit *pt, u8 byte)
{
	u64 entry = current_entry(pt), size = PAGE_SIZE << (entry >> 6 & 15), region = entry & ENTRY_ADDRESS;

	if ((entry & ENTRY_END) || pt->offset >= size || (region & (size - 1)) || (pt->index && !has_many_entries())) {
		WARN(!pt->faults++, "model: bad ToPA entry %llx at offset %x", entry, pt->offset);
		pt->status |= RTIT_STATUS_ERROR;
		return;
	}
	((u8 *)phys_to_virt(region))[pt->offset++] = byte;
	if ((entry & ENTRY_INT) && !pt->pmi_raised && pt->offset == size - (has_many_entries() ? 0 : EARLY_PMI_BYTES)) {
		pt->pmi_raised = true;
		pt->skid_left = skid;
	}
	if (pt->offset == size)
		leave_region(pt);
}

static void put_in_single_range(struct pt_unit *pt, u8 byte)
{
	((u8 *)phys_to_virt(pt->base))[pt->offset] = byte;
	pt->offset = (pt->offset + 1) & (pt->index << 7 | 0x7f);
}

/* Returns the bytes that were written before the unit stopped. */
static size_t put(struct pt_unit *pt, const void *bytes, size_t size)
{
	size_t done = 0;

	for (; done < size && is_on(pt); done++) {
		if (pt->ctl & RTIT_CTL_TOPA)
			put_by_topa(pt, ((const u8 *)bytes)[done]);
		else
			put_in_single_range(pt, ((const u8 *)bytes)[done]);
		pt->skid_left -= pt->skid_left != 0;
	}
	pt->bytes += done;
	pt->since_psb += done;
	return done;
}

/* On a CPU that counts the bytes since the last PSB, enabling gives only the time, unless that count is 0. */
static void put_preamble(struct pt_unit *pt)
{
	u32 period = 2048U << (pt->ctl >> RTIT_CTL_PSB_FREQ_OFFSET & 15);
	bool psb = !pt->since_psb || pt->since_psb >= period || (pt->just_enabled && !counts_psb_bytes());
	u64 tsc_packet = rdtsc() << 8 | 0x19;

	if (psb) {
		pt->since_psb = 0;
		for (int i = 0; i < 8; i++)
			put(pt, "\x02\x82", 2);
	}
	if ((psb || pt->just_enabled) && (pt->ctl & RTIT_CTL_TSC_EN))
		put(pt, &tsc_packet, sizeof(tsc_packet));
	if (psb)
		put(pt, "\x02\x23", 2);
	pt->just_enabled = false;
}

/* The handler is called directly and not as an NMI, so races with it go untested. */
static bool take_interrupt(struct pt_unit *pt)
{
	if (!pt->pmi_raised || (pt->skid_left && is_on(pt)))
		return false;
	pt->pmi_raised = false;
	pt->interrupts++;
	intel_pt_interrupt();
	return true;
}

bool model_unit(u64 stamp, unsigned long ip)
{
	struct pt_unit *pt = this_cpu_ptr(&units);

	if (is_on(pt) && (pt->ctl & RTIT_CTL_USR)) {
		put_preamble(pt);
		put(pt, "\x02\x32", 2);
		pt->units += put(pt, &stamp, sizeof(stamp)) == sizeof(stamp);
	}
	return take_interrupt(pt);
}

size_t model_play(const u8 *bytes, size_t size)
{
	struct pt_unit *pt = this_cpu_ptr(&units);
	size_t written = put(pt, bytes, size);

	take_interrupt(pt);
	return written;
}

/* "vmx" enters and leaves VMX operation, which this CPU cannot trace. The driver reports that as a partial record. */
int model_cause(const char *name)
{
	if (strcmp(name, "vmx") != 0)
		return -EINVAL;
	intel_pt_handle_vmx(1);
	this_cpu_ptr(&units)->ctl &= ~RTIT_CTL_TRACEEN;
	intel_pt_handle_vmx(0);
	return 0;
}

void model_show(struct seq_file *out, int cpu)
{
	const struct pt_unit *pt = per_cpu_ptr(&units, cpu);

	seq_printf(out, "on=%d units=%llu bytes=%llu interrupts=%llu stops=%llu enables=%llu", is_on(pt), pt->units,
		   pt->bytes, pt->interrupts, pt->stops, pt->enables);
	seq_printf(out, " ctl=0x%llx range_start=0x%llx range_end=0x%llx", pt->last_ctl, pt->address[0],
		   pt->address[1]);
}

int __init model_init(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (strcmp(generation, kinds[i].name) == 0)
			kind = &kinds[i];
	if (!kind)
		return -EINVAL;
	pt_model_cpu = boot_cpu_data;
	pt_model_cpu.x86_model = kind->model;
	pt_model_cpu.cpuid_level = has_many_entries() ? 0x16 : LEAF_PT;
	return x86_core_start();
}
