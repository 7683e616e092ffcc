/*
 * A model of the part of a CPU that writes Intel PT packets. It is told what the program did, and shares no code with
 * the decoders that it helps to judge.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* The core and the TSC both run at 2 GHz, from a crystal of 25 MHz. An MTC is due every 8 of the crystal's ticks. */
enum { CPU_BUS_RATIO = 20, CPU_TICKS_PER_CRYSTAL = 80, CPU_MTC_PERIOD = 3, CPU_RETURN_DEPTH = 64 };

struct cpu_settings {
	bool mtc, cyc;
	bool plain_returns; /* returns are not compressed */
	bool long_tnt;      /* up to 47 decisions share a packet, and not 6 */
	bool defers;        /* a TIP may wait until the decisions around it fill their packet */
	size_t psb_bytes;
};

/* Zero it, and set `settings`, `out` and `tsc`. */
struct cpu {
	struct cpu_settings settings;
	FILE *out;
	uint64_t tsc, cyc_tsc, last_ip, decisions;
	uint64_t bytes, psb_at;
	uint64_t returns[CPU_RETURN_DEPTH];
	uint64_t deferred[4];
	unsigned decision_count, depth, deferred_count;
	bool is_32_bit, in_transaction;
};

/* Writes a PSB and its header. `ip` is 0 while tracing is off. */
void cpu_sync(struct cpu *cpu, uint64_t ip);
/* Call this right after a branch that left a packet or a decision, so that `ip` can mean only one pass of a loop. */
void cpu_sync_if_due(struct cpu *cpu, uint64_t ip);
void cpu_spend(struct cpu *cpu, uint64_t cycles);
void cpu_pad(struct cpu *cpu);

void cpu_decide(struct cpu *cpu, bool taken);
/* A near indirect jump or call. cpu_jump is for all other ways to an address, whose TIPs are never deferred. */
void cpu_jump_near(struct cpu *cpu, uint64_t to);
void cpu_jump(struct cpu *cpu, uint64_t to);
void cpu_push(struct cpu *cpu, uint64_t return_ip);
void cpu_return(struct cpu *cpu, uint64_t to);
/* The next cpu_jump or cpu_enable goes to code of this width. */
void cpu_set_mode(struct cpu *cpu, bool is_32_bit);

void cpu_enable(struct cpu *cpu, uint64_t ip);
void cpu_disable(struct cpu *cpu);
/* Something happens before the instruction at `ip`. cpu_jump or cpu_disable then says where it leads. */
void cpu_interrupt(struct cpu *cpu, uint64_t ip);
/* A transaction begins, commits or aborts at `ip`. After an abort, cpu_jump names the handler. */
void cpu_transact(struct cpu *cpu, uint64_t ip, bool inside, bool aborted);
/* Packets were dropped, and the trace goes on at `ip`. If that is 0, it goes on at the next cpu_enable. */
void cpu_overflow(struct cpu *cpu, uint64_t ip);
