/*
 * Runs one loop from code that is placed at run time. Each argument is a step:
 *
 *   /PATH  map that copy of this program, always at the same address, and run its spin()
 *   wait   print "ready", then wait for a byte or end of file on standard input
 *   NAME   copy spin() to anonymous memory as a JIT would, list it as NAME in /tmp/perf-PID.map, and run it
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define SPIN_BYTES 256
#define AREA_BYTES (1 << 20)

extern const char program_start[] __asm__("__executable_start");

__attribute__((noinline, no_stack_protector)) static void spin(void)
{
	for (volatile int i = 0; i < 100000; i++)
		;
}

static void run(const char *code)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
		((void (*)(void))code)();
}

static void run_file(const char *path)
{
	static char *area;
	int fd = open(path, O_RDONLY);

	if (fd < 0)
		err(1, "%s", path);
	area = mmap(area, AREA_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE | (area ? MAP_FIXED : 0), fd, 0);
	if (area == MAP_FAILED)
		err(1, "mmap");
	close(fd);
	run(area + ((const char *)spin - program_start));
}

static void run_generated(const char *name)
{
	char *code = mmap(NULL, SPIN_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];
	FILE *map;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "a");
	if (!map || code == MAP_FAILED)
		err(1, "%s", path);
	memcpy(code, (const void *)spin, SPIN_BYTES);
	__builtin___clear_cache(code, code + SPIN_BYTES);
	fprintf(map, "%lx %x %s\n", (unsigned long)code, SPIN_BYTES, name);
	fclose(map);
	run(code);
}

int main(int argc, char **argv)
{
	char byte;

	for (int i = 1; i < argc; i++) {
		if (argv[i][0] == '/')
			run_file(argv[i]);
		else if (strcmp(argv[i], "wait") != 0)
			run_generated(argv[i]);
		else if (dprintf(STDOUT_FILENO, "ready %d\n", getpid()) < 0 || read(STDIN_FILENO, &byte, 1) < 0)
			err(1, "wait");
	}
	return 0;
}
