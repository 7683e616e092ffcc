/*
 * Processes whose code is hard to name. Each mode first says "ready PID", and waits for a line or the end of its input.
 *
 *   headless     the main thread has exited, and another does the work
 *   family       then forks a child and an orphan, says "ready" again and waits; they work after that
 *   mappings N   makes N executable mappings, and works
 *   jits N       forks N children, which list code in their maps and run it in turns
 *   worker       lists code in its map, and forks a child that runs it
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CODE_BYTES 4096
#define MAP_LINES 1000
#define ROUNDS 30000000

__attribute__((noinline, no_stack_protector, no_sanitize("address", "undefined"))) static void odd_work(long rounds)
{
	for (long i = 0; i < rounds; i++)
		__asm__ volatile("");
}

static void await_input(void)
{
	char byte;

	if (dprintf(STDOUT_FILENO, "ready %d\n", getpid()) < 0 || read(STDIN_FILENO, &byte, 1) < 0)
		err(1, "wait");
}

static pid_t fork_or_die(void)
{
	pid_t pid = fork();

	if (pid < 0)
		err(1, "fork");
	return pid;
}

static void *outlive(void *main_thread)
{
	pthread_join(*(pthread_t *)main_thread, NULL);
	await_input();
	odd_work(ROUNDS);
	_exit(0);
}

static void run_family(void)
{
	int go[2], done[2];
	char byte;

	if (pipe(go) || pipe(done))
		err(1, "pipe");
	for (int orphan = 0; orphan < 2; orphan++) {
		if (fork_or_die())
			continue;
		if (orphan && fork_or_die())
			_exit(0);
		close(go[1]);
		if (!read(go[0], &byte, 1))
			odd_work(ROUNDS);
		_exit(0);
	}
	wait(NULL);
	await_input();
	close(go[1]);
	close(done[1]);
	if (read(done[0], &byte, 1))
		err(1, "read");
}

static char *map_code(int flags)
{
	char *code = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, flags | MAP_ANONYMOUS, -1, 0);

	if (code == MAP_FAILED)
		err(1, "mmap");
	return code;
}

static char *compile(void)
{
	char *code = map_code(MAP_PRIVATE), path[64];
	FILE *map;

	memcpy(code, (const void *)odd_work, 256);
	__builtin___clear_cache(code, code + CODE_BYTES);
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "w");
	if (!map)
		err(1, "%s", path);
	for (unsigned long i = 0; i < MAP_LINES; i++)
		fprintf(map, "%lx %x compiled_%lu\n", (unsigned long)code + i * CODE_BYTES, CODE_BYTES, i);
	fclose(map);
	return code;
}

static void run_jits(long count)
{
	for (long i = 0; i < count; i++) {
		if (fork_or_die())
			continue;
		void (*work)(long) = (void (*)(long))compile();

		for (int turn = 0; turn < 10; turn++) {
			usleep(200000);
			work(ROUNDS / 100);
		}
		_exit(0);
	}
}

int main(int argc, char **argv)
{
	static pthread_t main_thread, other;
	const char *mode = argc > 1 ? argv[1] : "";
	long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;

	main_thread = pthread_self();
	if (!strcmp(mode, "headless") && !pthread_create(&other, NULL, outlive, &main_thread))
		pthread_exit(NULL);
	await_input();
	if (!strcmp(mode, "family")) {
		run_family();
	} else if (!strcmp(mode, "mappings")) {
		/* Shared ones are never merged. The pauses let the sideband be drained. */
		for (long i = 0; i < count; i++)
			if (map_code(MAP_SHARED) && i % 500 == 0)
				usleep(10000);
		odd_work(ROUNDS);
	} else if (!strcmp(mode, "jits")) {
		run_jits(count);
	} else if (!strcmp(mode, "worker")) {
		void (*work)(long) = (void (*)(long))compile();

		if (!fork_or_die())
			work(ROUNDS);
	} else {
		errx(2, "unknown mode");
	}
	while (wait(NULL) > 0)
		continue;
	return 0;
}
