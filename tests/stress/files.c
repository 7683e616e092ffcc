/* What the threads have in common. */
#include "tests/stress/stress.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static __thread unsigned sequence;

void seed_thread(unsigned seed)
{
	sequence = seed;
}

long below(size_t limit)
{
	return rand_r(&sequence) % (long)limit;
}

void make_calls(long count)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(below(2), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	while (count-- > 0)
		getsid(0);
}

int try_control(const char *folder, const char *commands)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/control", folder);
	int fd = open(path, O_WRONLY);

	if (fd < 0)
		return errno;
	int error = write(fd, commands, strlen(commands)) < 0 ? errno : 0;

	close(fd);
	return error;
}

void control(const char *folder, const char *format, ...)
{
	char commands[512];
	va_list args;

	va_start(args, format);
	vsnprintf(commands, sizeof(commands), format, args);
	va_end(args);
	errno = try_control(folder, commands);
	if (errno)
		err(1, "%s > %s/control", commands, folder);
}

long number(const char *folder, const char *file, const char *key)
{
	char path[PATH_MAX], line[512];
	long found = -1;

	snprintf(path, sizeof(path), "%s/%s", folder, file);
	FILE *lines = fopen(path, "r");

	if (!lines)
		err(1, "%s", path);
	while (found < 0 && fgets(line, sizeof(line), lines))
		if (strcspn(line, " \t") == strlen(key) && !strncmp(line, key, strlen(key)))
			found = strtol(line + strlen(key), NULL, 10);
	fclose(lines);
	if (found < 0)
		errx(1, "%s has no %s", path, key);
	return found;
}

void audit(const char *folder, long calls, long may_lack)
{
	control(folder, "stop");
	long count = number(folder, "counters", HIT), samples = number(folder, "stats", "samples");
	long lost = number(folder, "stats", "lost_records");

	if ((calls >= 0 && count != calls) || samples + lost > count || samples + lost < count - may_lack)
		errx(1, "%s: %ld calls, %ld counted, %ld sampled and %ld lost", folder, calls, count, samples, lost);
}
