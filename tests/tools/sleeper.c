/*
 * Threads that sleep for known times, in known functions. Each prints the nanoseconds that its own clock saw pass in
 * each function, which is a little more than it spent off the CPUs there.
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noinline))
#define NS_PER_MS 1000000L
#define MAX_THREADS 16

static long now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * NS_PER_MS + now.tv_nsec;
}

/* The C library keeps no frame pointers, so a stack lacks its direct caller. This function is that caller. */
NAMED static void nap(const char *name, long ms)
{
	long start_ns = now_ns(CLOCK_MONOTONIC);

	if (syscall(SYS_nanosleep, &(struct timespec){ 0, ms * NS_PER_MS }, NULL))
		err(1, "nanosleep");
	printf("%s %ld\n", name, now_ns(CLOCK_MONOTONIC) - start_ns);
}

NAMED static void short_naps(void)
{
	for (int i = 0; i < 5; i++)
		nap("short_naps", 10);
}

NAMED static void long_nap(void)
{
	nap("long_nap", 150);
}

static void *take_naps(void *unused)
{
	short_naps();
	long_nap();
	return unused;
}

static void pin(pthread_t thread, int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	pthread_setaffinity_np(thread, sizeof(set), &set);
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	pthread_t threads[MAX_THREADS];

	if (count < 1 || count > MAX_THREADS)
		errx(2, "usage: sleeper THREADS");
	pin(pthread_self(), 0);
	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, take_naps, NULL))
			errx(1, "cannot start a thread");
	/* They fall asleep on one CPU, and wake on another. */
	usleep(120000);
	for (long i = 0; i < count; i++)
		pin(threads[i], 1);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
