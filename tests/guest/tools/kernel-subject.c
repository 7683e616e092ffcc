/*
 * Gives the model of PT a trace that enters kernel code and ends at the first branch that needs a packet. The packets
 *do not say which instructions lie between, so a decoder's answer shows which code it has read.
 *
 *	kernel-subject CPU ADDRESS  enter at that address, in hexadecimal
 *	kernel-subject CPU bpf      load a BPF program and enter it; print its address, and keep it until a line is read
 */
#include <err.h>
#include <inttypes.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "device.h"

enum { MODE_EXEC_64 = 0x0199, PSBEND = 0x2302, TIP_PGE_FULL = 0xd1, TIP_PGD_NO_IP = 0x01 };

static void enter(uint64_t address)
{
	uint8_t trace[64], *end = mempcpy(trace, psb_packet, PSB_SIZE);
	int fd = device_open(false);

	end = put_number(put_number(end, PT_TSC_HEADER, 1), hardware_time(), PT_TSC_BYTES);
	end = put_number(put_number(end, PSBEND, 2), MODE_EXEC_64, 2);
	end = put_number(put_number(end, TIP_PGE_FULL, 1), address, 8);
	end = put_number(end, TIP_PGD_NO_IP, 1);
	device_write(fd, trace, end - trace);
	close(fd);
}

/* Returns the address of the compiled program. */
static uint64_t load_program(void)
{
	static const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 42 },
						{ .code = BPF_JMP | BPF_EXIT } };
	static union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .insn_cnt = 2, .prog_name = "answer" };
	static union bpf_attr query;
	static uint64_t address;
	static struct bpf_prog_info info = { .nr_jited_ksyms = 1 };

	load.insns = (uintptr_t)code;
	load.license = (uintptr_t) "GPL";
	info.jited_ksyms = (uintptr_t)&address;
	query.info.bpf_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	query.info.info = (uintptr_t)&info;
	query.info.info_len = sizeof(info);
	if (syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &query, sizeof(query)) || !address)
		err(1, "no compiled BPF program");
	return address;
}

int main(int argc, char **argv)
{
	uint64_t address;

	if (argc != 3)
		errx(2, "usage: kernel-subject CPU ADDRESS|bpf");
	move_to_cpu(strtoul(argv[1], NULL, 10));
	if (strcmp(argv[2], "bpf") != 0) {
		enter(strtoull(argv[2], NULL, 16));
		return 0;
	}
	address = load_program();
	enter(address);
	printf("%" PRIx64 "\n", address);
	fflush(stdout);
	getchar();
	return 0;
}
