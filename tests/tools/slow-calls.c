/*
 * Calls `request` for known times. Each argument is a step:
 *
 *   cpu=N      move to that CPU                 sleep=MS    one call that sleeps
 *   quick=N    N calls that return at once      nest=MS     three calls, one inside the other, that each sleep
 *   jump=MS    a call that longjmp leaves, and then a sleep outside any call
 *   roam=MS    four threads, each with one call that sleeps and moves from CPU 0 to CPU 1
 *   idle=MS    a sleep outside any call         wait        print "ready", and read a byte
 *   hold       a call that waits like that      leave=N     a call that ends on CPU N
 *   flood=N    a call that ends by making N quick calls inside itself
 *   brood=N    N children that take turns, of which the kth makes 5k quick calls and exits
 *   fork       the remaining steps are taken by a child
 *
 * `sleep` prints its thread and the monotonic times before and after the call.
 */
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum manner { PLAIN, NEST, JUMP, HOLD, MOVE, FLOOD };

static jmp_buf outside;

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void move_to(long cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET((size_t)cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		exit(1);
}

static void nap(long ms)
{
	if (ms)
		usleep((useconds_t)ms * 1000);
}

static void await_input(void)
{
	char byte;

	printf("ready %d\n", gettid());
	if (read(0, &byte, 1) < 0)
		exit(1);
}

void request(long ms, enum manner manner, long number);
/* Calls go through this, so that the compiler neither inlines nor clones the function. */
static void (*volatile call)(long, enum manner, long) = request;

void request(long ms, enum manner manner, long number)
{
	nap(ms);
	if (manner == NEST && number)
		call(ms, NEST, number - 1);
	if (manner == JUMP)
		longjmp(outside, 1);
	if (manner == HOLD)
		await_input();
	if (manner == MOVE)
		move_to(number);
	while (manner == FLOOD && number--)
		call(0, PLAIN, 0);
}

static void *roam(void *ms)
{
	move_to(0);
	call(*(long *)ms, MOVE, 1);
	return NULL;
}

static void run_threads(long ms)
{
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		if (pthread_create(&threads[i], NULL, roam, &ms))
			exit(1);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

static void run_children(long count)
{
	for (long child = 1; child <= count; child++) {
		if (fork())
			continue;
		for (long i = 0; i < 5 * child; i++) {
			call(0, PLAIN, 0);
			sched_yield();
		}
		_exit(0);
	}
	while (wait(NULL) > 0)
		;
}

/* All its calls have the same frame, so a return could be taken for that of an earlier one. */
static void step(const char *name, long number)
{
	long long before = now();

	if (!strcmp(name, "cpu")) {
		move_to(number);
	} else if (!strcmp(name, "sleep")) {
		call(number, PLAIN, 0);
		printf("%d %lld %lld\n", gettid(), before, now());
	} else if (!strcmp(name, "quick")) {
		for (long i = 0; i < number; i++)
			call(0, PLAIN, 0);
	} else if (!strcmp(name, "nest")) {
		call(number, NEST, 2);
	} else if (!strcmp(name, "jump")) {
		if (!setjmp(outside))
			call(0, JUMP, 0);
		nap(number);
	} else if (!strcmp(name, "roam")) {
		run_threads(number);
	} else if (!strcmp(name, "idle")) {
		nap(number);
	} else if (!strcmp(name, "wait")) {
		await_input();
	} else if (!strcmp(name, "hold")) {
		call(0, HOLD, 0);
	} else if (!strcmp(name, "leave")) {
		call(0, MOVE, number);
	} else if (!strcmp(name, "flood")) {
		call(0, FLOOD, number);
	} else if (!strcmp(name, "brood")) {
		run_children(number);
	} else if (!strcmp(name, "fork")) {
		if (fork())
			exit(wait(NULL) < 0);
	} else {
		exit(2);
	}
}

int main(int argc, char **argv)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (int i = 1; i < argc; i++) {
		char *value = argv[i], *name = strsep(&value, "=");

		step(name, value ? strtol(value, NULL, 10) : 0);
	}
	return 0;
}
