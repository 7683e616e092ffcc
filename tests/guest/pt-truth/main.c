/*
 * Ground truth for Intel PT, with no trace hardware: single-steps a program and encodes the path it took.
 *
 *	pt-truth [-a] [-p PSB_BYTES] DIR PROGRAM [ARGUMENT...]
 *
 * It steps from the program's first int3 to its second or, with -a, from its first instruction to its exit. Address
 * randomisation is off, so the result holds for other runs under "setarch -R". One thread is followed, and no signal.
 * DIR receives these files, with addresses in hexadecimal:
 *
 *	trace.pt      the packets; each PSB is followed by a TSC packet that counts instructions
 *	instructions  each instruction's address
 *	branches      each taken branch but system calls: from, to, kind, and the decimal offset of the PSB before it
 *	maps          /proc/PID/maps at the end
 *	vdso          the bytes of the vDSO
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "path.h"

static const char *const flow_names[FLOW_MARKER + 1] = {
	[FLOW_CONDITIONAL] = "cond",    [FLOW_JUMP] = "jump",           [FLOW_CALL] = "call",
	[FLOW_INDIRECT_JUMP] = "ijump", [FLOW_INDIRECT_CALL] = "icall", [FLOW_RETURN] = "return",
};

struct child {
	pid_t pid;
	int memory;
	struct user_regs_struct registers;
};

static FILE *open_in(const char *dir, const char *name, const char *mode)
{
	char path[4096];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", dir, name);
	file = fopen(path, mode);
	if (!file)
		err(1, "%s", path);
	return file;
}

static void close_output(FILE *file)
{
	if (ferror(file) || fclose(file) != 0)
		err(1, "write");
}

static FILE *child_open(const struct child *child, const char *name)
{
	char dir[32];

	snprintf(dir, sizeof(dir), "/proc/%d", child->pid);
	return open_in(dir, name, "r");
}

static void child_await_trap(struct child *child)
{
	int status;

	if (waitpid(child->pid, &status, 0) < 0 || !WIFSTOPPED(status) || WSTOPSIG(status) != SIGTRAP)
		errx(1, "the program ended or got a signal");
	if (ptrace(PTRACE_GETREGS, child->pid, NULL, &child->registers) != 0)
		err(1, "ptrace");
}

static void child_resume(struct child *child, enum __ptrace_request how)
{
	if (ptrace(how, child->pid, NULL, NULL) != 0)
		err(1, "ptrace");
	child_await_trap(child);
}

/* A read may be short at the end of a mapping. */
static void child_read(const struct child *child, uint64_t address, void *to, size_t size)
{
	if (pread(child->memory, to, size, (off_t)address) <= 0)
		err(1, "cannot read the program at %" PRIx64, address);
}

static void child_start(struct child *child, char **argv)
{
	child->pid = fork();
	if (child->pid < 0)
		err(1, "fork");
	if (child->pid == 0) {
		if (personality(ADDR_NO_RANDOMIZE) >= 0 && ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
			execvp(argv[0], argv);
		err(1, "%s", argv[0]);
	}
	child_await_trap(child);
	child->memory = fileno(child_open(child, "mem"));
}

/* Returns false, without running it, at the instruction that ends the path. */
static bool child_step(struct child *child, struct step *step)
{
	uint8_t code[MAX_INSTRUCTION] = { 0 };
	enum flow flow;

	step->ip = child->registers.rip;
	child_read(child, step->ip, code, sizeof(code));
	step->instruction = instruction_classify(code);
	flow = step->instruction.flow;
	if (flow == FLOW_MARKER || (flow == FLOW_SYSCALL && child->registers.rax == SYS_exit_group))
		return false;
	/* A string instruction traps once for each repeat, but is traced once. */
	do
		child_resume(child, PTRACE_SINGLESTEP);
	while (flow == FLOW_NONE && child->registers.rip == step->ip);
	step->next_ip = child->registers.rip;
	if (flow == FLOW_CALL || flow == FLOW_INDIRECT_CALL)
		child_read(child, child->registers.rsp, &step->return_ip, sizeof(step->return_ip));
	return true;
}

static void record_path(struct child *child, const char *dir, size_t psb_period_bytes)
{
	FILE *trace = open_in(dir, "trace.pt", "w");
	FILE *instructions = open_in(dir, "instructions", "w");
	FILE *branches = open_in(dir, "branches", "w");
	struct encoder *encoder = encoder_new(trace, psb_period_bytes, child->registers.rip);
	struct step step = { 0 };

	while (child_step(child, &step)) {
		fprintf(instructions, "%" PRIx64 "\n", step.ip);
		if (step_is_taken_branch(&step))
			fprintf(branches, "%" PRIx64 " %" PRIx64 " %s %zu\n", step.ip, step.next_ip,
				flow_names[step.instruction.flow], encoder_sync_offset(encoder));
		encoder_step(encoder, &step);
	}
	encoder_finish(encoder, step.ip);
	close_output(trace);
	close_output(instructions);
	close_output(branches);
}

static void record_vdso(const struct child *child, const char *dir, const char *mapping)
{
	FILE *out = open_in(dir, "vdso", "w");
	char page[4096], *dash;
	uint64_t address = strtoull(mapping, &dash, 16);

	for (uint64_t end = strtoull(dash + 1, NULL, 16); address < end; address += sizeof(page)) {
		child_read(child, address, page, sizeof(page));
		fwrite(page, 1, sizeof(page), out);
	}
	close_output(out);
}

static void record_maps(const struct child *child, const char *dir)
{
	FILE *in = child_open(child, "maps");
	FILE *out = open_in(dir, "maps", "w");
	char line[4096];

	while (fgets(line, sizeof(line), in)) {
		fputs(line, out);
		if (strstr(line, "[vdso]"))
			record_vdso(child, dir, line);
	}
	fclose(in);
	close_output(out);
}

int main(int argc, char **argv)
{
	size_t psb_period_bytes = 256;
	bool whole_program = false;
	struct child child;
	int option;

	while ((option = getopt(argc, argv, "+ap:")) != -1) {
		if (option == 'a')
			whole_program = true;
		else if (option == 'p')
			psb_period_bytes = strtoul(optarg, NULL, 0);
		else
			return 2;
	}
	if (argc - optind < 2)
		errx(2, "usage: pt-truth [-a] [-p PSB_BYTES] DIR PROGRAM [ARGUMENT...]");
	mkdir(argv[optind], 0777);
	child_start(&child, argv + optind + 1);
	if (!whole_program)
		child_resume(&child, PTRACE_CONT);
	record_path(&child, argv[optind], psb_period_bytes);
	record_maps(&child, argv[optind]);
	kill(child.pid, SIGKILL);
	waitpid(child.pid, NULL, 0);
	return 0;
}
