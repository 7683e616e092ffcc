/* spin INSTRUCTIONS CPU...: once a line arrives, runs a loop of exactly that many instructions on each CPU in turn. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "device.h"

/* The tests of profiles look for this name. */
static __attribute__((noinline)) void hot_loop(uint64_t instructions)
{
	uint64_t passes = instructions / 2;

#ifdef __aarch64__
	__asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(passes) : : "cc");
#else
	__asm__ volatile("1: dec %0; jnz 1b" : "+r"(passes) : : "cc");
#endif
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: spin INSTRUCTIONS CPU...");
	move_to_cpu(strtoul(argv[2], NULL, 10));
	puts("waiting");
	fflush(stdout);
	getchar();
	for (int i = 2; i < argc; i++) {
		move_to_cpu(strtoul(argv[i], NULL, 10));
		hot_loop(strtoull(argv[1], NULL, 10));
	}
	return 0;
}
