#include "tests/pt/cpu.h"

#include <string.h>

enum { TIP = 0x0d, TIP_PGE = 0x11, TIP_PGD = 0x01, FUP = 0x1d, TSC = 0x19, MTC = 0x59, MODE = 0x99 };
enum { CBR = 0x0302, PSBEND = 0x2302, TMA = 0x7302, PSB_PART = 0x8202, LONG_TNT = 0xa302, OVF = 0xf302 };
enum { MTC_TICKS = CPU_TICKS_PER_CRYSTAL << CPU_MTC_PERIOD };

static void put(struct cpu *cpu, uint64_t value, unsigned bytes)
{
	cpu->bytes += bytes;
	for (; bytes; bytes--, value >>= 8)
		putc_unlocked((uint8_t)value, cpu->out);
}

static void put_cycles(struct cpu *cpu)
{
	uint64_t cycles = cpu->tsc - cpu->cyc_tsc;

	cpu->cyc_tsc = cpu->tsc;
	if (!cpu->settings.cyc || !cycles)
		return;
	put(cpu, cycles << 3 | (cycles > 31) << 2 | 3, 1);
	for (cycles >>= 5; cycles; cycles >>= 7)
		put(cpu, cycles << 1 | (cycles > 127), 1);
}

static void put_ip(struct cpu *cpu, unsigned opcode, uint64_t ip)
{
	uint64_t changed = ip ^ cpu->last_ip;
	unsigned form = changed >> 16 == 0 ? 1 : changed >> 32 == 0 ? 2 : 3;

	put(cpu, form << 5 | opcode, 1);
	put(cpu, ip, 2 * form);
	cpu->last_ip = ip;
}

static void flush_decisions(struct cpu *cpu)
{
	uint64_t bits = cpu->decisions | 1ULL << cpu->decision_count;

	if (!cpu->decision_count)
		return;
	put_cycles(cpu);
	if (cpu->decision_count > 6)
		put(cpu, bits << 16 | LONG_TNT, 8);
	else
		put(cpu, bits << 1, 1);
	for (unsigned i = 0; i < cpu->deferred_count; i++)
		put_ip(cpu, TIP, cpu->deferred[i]);
	cpu->decisions = cpu->decision_count = cpu->deferred_count = 0;
}

static void put_flow(struct cpu *cpu, unsigned opcode, uint64_t ip)
{
	flush_decisions(cpu);
	put_cycles(cpu);
	put_ip(cpu, opcode, ip);
}

static void put_mode(struct cpu *cpu)
{
	put(cpu, (cpu->is_32_bit ? 2 : 1) << 8 | MODE, 2);
}

void cpu_sync(struct cpu *cpu, uint64_t ip)
{
	flush_decisions(cpu);
	cpu->psb_at = cpu->bytes;
	cpu->cyc_tsc = cpu->tsc;
	cpu->last_ip = cpu->depth = 0;
	for (int i = 0; i < 8; i++)
		put(cpu, PSB_PART, 2);
	put(cpu, cpu->tsc << 8 | TSC, 8);
	if (cpu->settings.mtc) {
		put(cpu, TMA, 2);
		put(cpu, (uint16_t)(cpu->tsc / CPU_TICKS_PER_CRYSTAL), 3);
		put(cpu, cpu->tsc % CPU_TICKS_PER_CRYSTAL, 2);
	}
	put(cpu, CPU_BUS_RATIO << 16 | CBR, 4);
	put_mode(cpu);
	if (cpu->in_transaction)
		put(cpu, 0x21 << 8 | MODE, 2);
	if (ip)
		put_ip(cpu, FUP, ip);
	put(cpu, PSBEND, 2);
}

void cpu_sync_if_due(struct cpu *cpu, uint64_t ip)
{
	if (cpu->bytes - cpu->psb_at >= cpu->settings.psb_bytes)
		cpu_sync(cpu, ip);
}

void cpu_spend(struct cpu *cpu, uint64_t cycles)
{
	uint64_t end = cpu->tsc + cycles;

	for (uint64_t tick = cpu->tsc / MTC_TICKS + 1; cpu->settings.mtc && tick * MTC_TICKS <= end; tick++) {
		cpu->tsc = tick * MTC_TICKS;
		put_cycles(cpu);
		put(cpu, tick << 8 | MTC, 2);
	}
	cpu->tsc = end;
}

void cpu_pad(struct cpu *cpu)
{
	put(cpu, 0, 1);
}

void cpu_decide(struct cpu *cpu, bool taken)
{
	cpu->decisions = cpu->decisions << 1 | taken;
	if (++cpu->decision_count == (cpu->settings.long_tnt ? 47 : 6))
		flush_decisions(cpu);
}

void cpu_jump(struct cpu *cpu, uint64_t to)
{
	put_flow(cpu, TIP, to);
}

void cpu_jump_near(struct cpu *cpu, uint64_t to)
{
	if (cpu->settings.defers && cpu->decision_count &&
	    cpu->deferred_count < sizeof(cpu->deferred) / sizeof(*cpu->deferred))
		cpu->deferred[cpu->deferred_count++] = to;
	else
		cpu_jump(cpu, to);
}

void cpu_push(struct cpu *cpu, uint64_t return_ip)
{
	if (cpu->depth == CPU_RETURN_DEPTH)
		memmove(cpu->returns, cpu->returns + 1, --cpu->depth * sizeof(*cpu->returns));
	cpu->returns[cpu->depth++] = return_ip;
}

void cpu_return(struct cpu *cpu, uint64_t to)
{
	if (!cpu->settings.plain_returns && cpu->depth && cpu->returns[--cpu->depth] == to) {
		cpu_decide(cpu, true);
		return;
	}
	/* At such a return perf pops its stack and libipt does not. With nothing older compressed, both are right. */
	cpu->depth = 0;
	cpu_jump(cpu, to);
}

void cpu_set_mode(struct cpu *cpu, bool is_32_bit)
{
	flush_decisions(cpu);
	cpu->is_32_bit = is_32_bit;
	put_mode(cpu);
}

void cpu_enable(struct cpu *cpu, uint64_t ip)
{
	put_flow(cpu, TIP_PGE, ip);
}

void cpu_disable(struct cpu *cpu)
{
	flush_decisions(cpu);
	put_cycles(cpu);
	put(cpu, TIP_PGD, 1);
}

void cpu_interrupt(struct cpu *cpu, uint64_t ip)
{
	put_flow(cpu, FUP, ip);
}

void cpu_transact(struct cpu *cpu, uint64_t ip, bool inside, bool aborted)
{
	flush_decisions(cpu);
	put_cycles(cpu);
	cpu->in_transaction = inside;
	put(cpu, (0x20 | aborted << 1 | inside) << 8 | MODE, 2);
	put_ip(cpu, FUP, ip);
}

void cpu_overflow(struct cpu *cpu, uint64_t ip)
{
	flush_decisions(cpu);
	put(cpu, OVF, 2);
	cpu->last_ip = cpu->depth = 0;
	if (ip)
		put_ip(cpu, FUP, ip);
}
