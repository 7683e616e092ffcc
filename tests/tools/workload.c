/* A program whose behaviour is known exactly. Its arguments are steps, taken in order: run it bare for the list. */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/tools/rare_calls.h"

#define NS_PER_S 1000000000L
#define NS_PER_MS 1000000L
#define NAMED __attribute__((noinline))
#define UNUSED __attribute__((unused))

/* One thread's progress. A new thread or process starts with a copy of its parent's. */
struct walk {
	char **rest;
	const char *text; /* what follows this step's "=" */
	long sequence;
	long rate;
};

static long call_number;
static volatile long watched;

static void *walk_steps(void *start);

static int64_t now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* Waits for the turn of action number `done`. Actions go in bursts of a millisecond's worth, and late ones catch up. */
static void pace(const struct walk *walk, int64_t start_ns, long done)
{
	if (!walk->rate || done % (walk->rate / 1000 + 1))
		return;
	int64_t due_ns = start_ns + (int64_t)((double)done * NS_PER_S / (double)walk->rate);
	struct timespec due = { due_ns / NS_PER_S, due_ns % NS_PER_S };

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

NAMED static void make_calls(struct walk *walk, long count)
{
	/* A stack dump of the usual 8 KiB then has that much to copy. */
	volatile char depth[8192] = { 0 };
	int64_t start_ns = now_ns(CLOCK_MONOTONIC);

	for (long i = 0; i < count; i++) {
		pace(walk, start_ns, i);
		syscall(call_number, walk->sequence++, 0L, 0L);
	}
	(void)depth[0];
}

static inline __attribute__((always_inline)) void burn(long ms)
{
	int64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + ms * NS_PER_MS;

	while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
		for (volatile int i = 0; i < 100000; i++)
			;
}

NAMED static void hot_loop(struct walk *walk UNUSED, long ms)
{
	burn(ms);
}

NAMED static void cool_loop(struct walk *walk UNUSED, long ms)
{
	burn(ms);
}

NAMED static void probed_function(void)
{
	watched = 1;
}

static void probe(struct walk *walk UNUSED, long count)
{
	while (count-- > 0)
		probed_function();
}

static void print_address(struct walk *walk UNUSED, long unused UNUSED)
{
	dprintf(STDOUT_FILENO, "address %p\n", (void *)&watched);
}

static void move_to_cpu(struct walk *walk UNUSED, long cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "cpu %ld", cpu);
}

static void set_rate(struct walk *walk, long rate)
{
	walk->rate = rate;
}

static void set_name(struct walk *walk, long unused UNUSED)
{
	prctl(PR_SET_NAME, walk->text);
}

static void repeat_name(struct walk *walk UNUSED, long count)
{
	while (count-- > 0)
		prctl(PR_SET_NAME, count % 2 ? "tick" : "tock");
}

static void await_input(struct walk *walk UNUSED, long unused UNUSED)
{
	char byte;

	dprintf(STDOUT_FILENO, "ready %d\n", gettid());
	if (read(STDIN_FILENO, &byte, 1) < 0)
		err(1, "standard input");
}

static void skip_rest(struct walk *walk)
{
	while (*walk->rest)
		walk->rest++;
}

static void start_threads(struct walk *walk, long count)
{
	pthread_t *threads = calloc(count, sizeof(*threads));
	int64_t start_ns = now_ns(CLOCK_MONOTONIC);

	for (long i = 0; i < count; i++) {
		pace(walk, start_ns, i);
		if (!threads || pthread_create(&threads[i], NULL, walk_steps, walk))
			errx(1, "cannot start thread %ld", i);
	}
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
	skip_rest(walk);
}

static void start_processes(struct walk *walk, long count)
{
	int64_t start_ns = now_ns(CLOCK_MONOTONIC);
	int status;

	for (long i = 0; i < count; i++) {
		pace(walk, start_ns, i);
		pid_t child = fork();

		if (child < 0)
			err(1, "fork");
		if (!child)
			return;
	}
	while (wait(&status) > 0)
		if (status)
			errx(1, "a child failed");
	skip_rest(walk);
}

static void exec_rest(struct walk *walk, long unused UNUSED)
{
	walk->rest[-1] = program_invocation_name;
	execvp(program_invocation_name, walk->rest - 1);
	err(1, "exec");
}

static const struct step {
	const char *name;
	void (*take)(struct walk *walk, long number);
	const char *help;
} steps[] = {
	{ "calls", make_calls, "=N  make the rare system call N times; its first argument counts up from 0" },
	{ "cpu", move_to_cpu, "=N  move to CPU N and stay there" },
	{ "rate", set_rate, "=N  from here on, N calls, threads or forks a second; 0 is flat out" },
	{ "hot", hot_loop, "=MS  spend that much CPU time in hot_loop()" },
	{ "cool", cool_loop, "=MS  the same in cool_loop()" },
	{ "probes", probe, "=N  call probed_function(), which writes the watched variable once, N times" },
	{ "address", print_address, "  print \"address\" and the watched variable's" },
	{ "name", set_name, "=TEXT  rename this thread" },
	{ "renames", repeat_name, "=N  rename it N times" },
	{ "wait", await_input, "  print \"ready TID\", then wait for a byte or end of file on standard input" },
	{ "threads", start_threads, "=N  leave the remaining steps to each of N threads, and wait for them" },
	{ "forks", start_processes, "=N  the same with child processes" },
	{ "exec", exec_rest, "  take the remaining steps after an exec" },
	{ 0 },
};

static _Noreturn void usage(void)
{
	fprintf(stderr, "usage: [RARE_CALL=%s] workload STEP...\n", rare_calls[0].name);
	for (const struct step *step = steps; step->name; step++)
		fprintf(stderr, "  %s%s\n", step->name, step->help);
	exit(2);
}

static const struct step *find_step(const char *word, size_t length)
{
	for (const struct step *step = steps; step->name; step++)
		if (strlen(step->name) == length && !strncmp(step->name, word, length))
			return step;
	usage();
}

NAMED static void *walk_steps(void *start)
{
	struct walk walk = *(struct walk *)start;

	while (*walk.rest) {
		const char *word = *walk.rest++;
		size_t length = strcspn(word, "=");

		walk.text = word + length + (word[length] == '=');
		find_step(word, length)->take(&walk, strtol(walk.text, NULL, 0));
	}
	return NULL;
}

static long find_call(const char *name)
{
	for (size_t i = 0; i < RARE_CALLS; i++)
		if (!name || !strcmp(name, rare_calls[i].name))
			return rare_calls[i].number;
	errx(2, "%s is not one of the rare calls", name);
}

int main(int argc, char **argv)
{
	struct walk walk = { .rest = argv + 1 };

	if (argc < 2)
		usage();
	call_number = find_call(getenv("RARE_CALL"));
	walk_steps(&walk);
	return 0;
}
