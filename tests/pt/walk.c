#include "tests/pt/program.h"

#include <err.h>

static const char *const kinds[] = {
	[END_CONDITIONAL] = "cond",
	[END_JUMP] = "jump",
	[END_CALL] = "call",
	[END_INDIRECT_JUMP] = "indirect_jump",
	[END_INDIRECT_CALL] = "indirect_call",
	[END_RETURN] = "return",
	[END_SYSCALL] = "syscall",
	[END_SYSRET] = "sysret",
	[END_INTERRUPT] = "interrupt",
	[END_INTERRUPT_RETURN] = "interrupt_return",
	[END_FAR_JUMP] = "indirect_jump",
};

static bool happens(const struct walk *walk, enum walk_feature feature, unsigned one_in)
{
	return walk->features & feature && !below(one_in);
}

static uint64_t here(const struct walk *walk)
{
	return MADE_CODE + walk->program->blocks[walk->block].offsets[walk->at];
}

static uint64_t go_to(struct walk *walk, unsigned block)
{
	walk->block = block;
	walk->at = 0;
	return here(walk);
}

static unsigned near_block(const struct walk *walk)
{
	unsigned half = walk->program->block_count / 2;

	/* The last block of each half is a twin. */
	return walk->cpu.is_32_bit * half + below(half - !(walk->features & WITH_TWINS));
}

static uint64_t go_far(struct walk *walk)
{
	if (happens(walk, WITH_32_BITS, 3))
		cpu_set_mode(&walk->cpu, !walk->cpu.is_32_bit);
	return go_to(walk, near_block(walk));
}

static void add_branch(struct walk *walk, uint64_t from, uint64_t to, const char *kind)
{
	walk->branches[walk->branch_count++] = (struct taken){ from, to, walk->cpu.tsc, kind, walk->overflows, false };
}

/* Control goes to code that is traced, or else to code that is not and later comes back. */
static void transfer(struct walk *walk, uint64_t from, const char *kind)
{
	struct cpu *cpu = &walk->cpu;

	if (below(2)) {
		cpu_jump(cpu, go_far(walk));
		add_branch(walk, from, here(walk), kind);
		return;
	}
	cpu_disable(cpu);
	add_branch(walk, from, 0, kind);
	cpu_spend(cpu, below(3000));
	cpu_sync_if_due(cpu, 0);
	cpu_enable(cpu, below(2) && walk->at < walk->program->blocks[walk->block].count ? here(walk) : go_far(walk));
}

static void overflow(struct walk *walk)
{
	struct taken *last = &walk->branches[walk->branch_count - 1];

	if (walk->branch_count && last->from == walk->ips[walk->ip_count - 1])
		last->may_be_lost = true;
	walk->overflows++;
	if (below(2)) {
		cpu_overflow(&walk->cpu, go_to(walk, near_block(walk)));
	} else {
		cpu_overflow(&walk->cpu, 0);
		cpu_enable(&walk->cpu, go_to(walk, near_block(walk)));
	}
}

static void take_events(struct walk *walk)
{
	struct cpu *cpu = &walk->cpu;
	uint64_t ip = here(walk);

	if (happens(walk, WITH_PADS, 30))
		cpu_pad(cpu);
	if (happens(walk, WITH_TRANSACTIONS, 40)) {
		bool aborts = cpu->in_transaction && below(2);

		cpu_transact(cpu, ip, !cpu->in_transaction, aborts);
		if (aborts) {
			cpu_jump(cpu, go_to(walk, near_block(walk)));
			add_branch(walk, ip, here(walk), "abort");
		}
	} else if (!cpu->in_transaction && happens(walk, WITH_INTERRUPTS, 50)) {
		cpu_interrupt(cpu, ip);
		transfer(walk, ip, "interrupt");
	}
}

/* Most returns go to their call, as long as that is of this mode. */
static unsigned return_block(struct walk *walk)
{
	unsigned block = walk->stack[--walk->top];

	return block && block / (walk->program->block_count / 2) == walk->cpu.is_32_bit && below(16) ? block
												     : near_block(walk);
}

static void end_block(struct walk *walk, const struct block *block, uint64_t from)
{
	struct cpu *cpu = &walk->cpu;
	const uint64_t next = here(walk);
	const unsigned after = walk->block + 1;
	bool taken = block->ending != END_NONE;

	if (block->ending == END_INDIRECT_CALL || (block->ending == END_CALL && block->target != after)) {
		walk->stack[walk->top++] = after;
		cpu_push(cpu, next);
	}
	switch (block->ending) {
	case END_CONDITIONAL:
		cpu_decide(cpu, taken = below(2));
		/* fall through */
	case END_NONE:
	case END_JUMP:
	case END_CALL:
		go_to(walk, taken ? block->target : after);
		break;
	case END_INDIRECT_JUMP:
	case END_INDIRECT_CALL:
		cpu_jump_near(cpu, go_to(walk, near_block(walk)));
		break;
	case END_RETURN:
		cpu_return(cpu, go_to(walk, return_block(walk)));
		break;
	default:
		transfer(walk, from, kinds[block->ending]);
		return;
	}
	if (taken)
		add_branch(walk, from, here(walk), kinds[block->ending]);
	if (block->ending == END_NONE || block->ending == END_JUMP || block->ending == END_CALL)
		return;
	if (happens(walk, WITH_OVERFLOWS, 100))
		overflow(walk);
	else
		cpu_sync_if_due(cpu, here(walk));
}

void walk_run(struct walk *walk, size_t instructions)
{
	walk->ips = calloc(instructions, sizeof(*walk->ips));
	walk->branches = calloc(2 * instructions + 1, sizeof(*walk->branches));
	if (!walk->ips || !walk->branches)
		err(1, "calloc");
	cpu_sync(&walk->cpu, 0);
	cpu_enable(&walk->cpu, here(walk));
	while (walk->ip_count < instructions) {
		const struct block *block;
		uint64_t ip;

		take_events(walk);
		block = &walk->program->blocks[walk->block];
		walk->ips[walk->ip_count++] = ip = here(walk);
		cpu_spend(&walk->cpu, block->count > MAX_FILLERS ? below(4) == 0 : 1 + below(3));
		if (++walk->at == block->count)
			end_block(walk, block, ip);
	}
	cpu_interrupt(&walk->cpu, here(walk));
	cpu_disable(&walk->cpu);
	add_branch(walk, here(walk), 0, "interrupt");
}
