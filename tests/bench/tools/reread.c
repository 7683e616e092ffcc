/* reread FILE COUNT: reads an open file from its start that many times, and prints the microseconds that each took. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

int main(int argc, char **argv)
{
	long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
	char buffer[4096];
	double start_us;
	int fd;

	if (count < 1)
		errx(2, "usage: reread FILE COUNT");
	fd = open(argv[1], O_RDONLY);
	start_us = now_us();
	for (long i = 0; i < count; i++)
		if (fd < 0 || pread(fd, buffer, sizeof(buffer), 0) <= 0)
			err(1, "%s", argv[1]);
	printf("%.3f\n", (now_us() - start_us) / (double)count);
	return 0;
}
