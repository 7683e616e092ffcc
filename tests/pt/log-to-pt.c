/*
 * Turns a path from pack-log into a PT recording, and prints its "runs", "bytes" of trace and "instructions".
 *
 *	log-to-pt [-t] [-c CPUS] [-m MEGABYTES] [-s BRANCHES] PATH RECORDING
 *
 *	-t  add MTC and CYC packets
 *	-c  run one process for each of that many CPUs, all at once
 *	-m  run the program again, as new processes at later times, until there is that much trace
 *	-s  the length of a time slice, after which each process moves to the next CPU
 */
#include "tests/pt/path.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_CPUS = 64, FIRST_PID = 1000, PSB_BYTES = 16384, SYSCALL_TICKS = 1000, SWITCH_TICKS = 4000 };

static struct cpu cpus[MAX_CPUS];
static FILE *recording;
static uint64_t instructions, bytes;

static void play_run(struct cpu *cpu, const struct run *run, uint64_t to)
{
	uint64_t next = run->first + run->bytes;

	/* A CPU does not stack a call to the next instruction, which only fetches its own address. */
	if (run->flow == FLOW_INDIRECT_CALL || (run->flow == FLOW_CALL && to != next))
		cpu_push(cpu, next);
	switch (run->flow) {
	case FLOW_CALL:
	case FLOW_JUMP:
		return;
	case FLOW_CONDITIONAL:
		cpu_decide(cpu, to != next);
		break;
	case FLOW_INDIRECT_CALL:
	case FLOW_INDIRECT_JUMP:
		cpu_jump_near(cpu, to);
		break;
	case FLOW_RETURN:
		cpu_return(cpu, to);
		break;
	default:
		if (run->flow == FLOW_NONE)
			cpu_interrupt(cpu, next);
		cpu_disable(cpu);
		cpu_spend(cpu, SYSCALL_TICKS);
		cpu_enable(cpu, to);
	}
	cpu_sync_if_due(cpu, to);
}

/* Plays the runs before `end`. Tracing begins anew in each slice, as it does for an event that follows a task. */
static void play_slice(struct made_stamp *stamp, const struct run *run, const struct run *end, bool is_last)
{
	struct cpu *cpu = &cpus[stamp->cpu];
	uint64_t offset = cpu->bytes;
	char *trace;
	size_t size;

	if (!(cpu->out = open_memstream(&trace, &size)))
		err(1, "open_memstream");
	made_switch(recording, *stamp, false);
	cpu->tsc = stamp->tsc + SWITCH_TICKS;
	cpu_sync(cpu, 0);
	cpu_enable(cpu, run->first);
	for (; run < end; run++) {
		instructions += run->instructions;
		/* Without MTCs, perf assumes two cycles for each instruction, and must not overrun the slice. */
		cpu_spend(cpu, cpu->settings.mtc ? run->instructions * 3 / 4 + 1 : run->instructions * 2);
		play_run(cpu, run, run[1].first);
	}
	instructions += is_last ? end->instructions : 0;
	cpu_interrupt(cpu, end->first + (is_last ? end->bytes : 0));
	cpu_disable(cpu);
	while (cpu->bytes % 8)
		cpu_pad(cpu);
	if (fclose(cpu->out))
		err(1, "open_memstream");
	stamp->tsc = cpu->tsc + SWITCH_TICKS;
	made_switch(recording, *stamp, true);
	made_trace(recording, *stamp, offset, trace, size);
	bytes += size;
	free(trace);
}

static void play_processes(const struct path_head *head, size_t run_count, size_t slice, uint32_t pid, uint32_t count)
{
	static uint64_t now = MADE_FIRST_TSC;
	const struct run *runs = (const struct run *)(head + 1);

	for (uint32_t i = 0; i < count; i++)
		made_process(recording, (struct made_stamp){ pid + i, i, now }, basename(head->mappings[0].path),
			     head->mappings, head->mapping_count);
	for (size_t at = 0, turn = 0; at < run_count - 1; at += slice, turn++) {
		bool is_last = at + slice >= run_count - 1;
		uint64_t start = now + SWITCH_TICKS;

		for (uint32_t i = 0; i < count; i++) {
			struct made_stamp stamp = { pid + i, (uint32_t)((i + turn) % count), start + 100ULL * i };

			play_slice(&stamp, runs + at, runs + (is_last ? run_count - 1 : at + slice), is_last);
			now = stamp.tsc + SWITCH_TICKS;
		}
	}
}

int main(int argc, char **argv)
{
	struct cpu_settings settings = { .psb_bytes = PSB_BYTES };
	uint64_t wanted = 0, slice = 500000;
	uint32_t cpu_count = 1, runs = 0;
	const struct path_head *head;
	int option, fd;
	off_t size;

	while ((option = getopt(argc, argv, "tc:m:s:")) != -1) {
		if (option == 't')
			settings.mtc = settings.cyc = true;
		else if (option == 'c')
			cpu_count = (uint32_t)strtoul(optarg, NULL, 0);
		else if (option == 'm')
			wanted = strtoull(optarg, NULL, 0) * 1000000;
		else if (option == 's')
			slice = strtoull(optarg, NULL, 0);
		else
			return 2;
	}
	if (argc - optind != 2 || !cpu_count || cpu_count > MAX_CPUS || !slice)
		errx(2, "usage: log-to-pt [-t] [-c CPUS] [-m MEGABYTES] [-s BRANCHES] PATH RECORDING");
	if ((fd = open(argv[optind], O_RDONLY)) < 0 || (size = lseek(fd, 0, SEEK_END)) < 0 ||
	    (head = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0)) == MAP_FAILED)
		err(1, "%s", argv[optind]);
	if ((size_t)size < sizeof(*head) + 2 * sizeof(struct run) || !head->mapping_count)
		errx(1, "%s is not a whole path", argv[optind]);
	if (!(recording = fopen(argv[optind + 1], "w")))
		err(1, "%s", argv[optind + 1]);
	for (uint32_t i = 0; i < cpu_count; i++)
		cpus[i].settings = settings;
	made_begin(recording, &settings);
	do {
		play_processes(head, (size - sizeof(*head)) / sizeof(struct run), slice, FIRST_PID + runs, cpu_count);
		runs += cpu_count;
	} while (bytes < wanted);
	made_end(recording, cpu_count);
	if (ferror(recording) || fclose(recording))
		err(1, "%s", argv[optind + 1]);
	printf("runs %" PRIu32 "\nbytes %" PRIu64 "\ninstructions %" PRIu64 "\n", runs, bytes, instructions);
	return 0;
}
