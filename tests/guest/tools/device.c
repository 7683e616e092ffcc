#include "device.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

const uint8_t psb_packet[PSB_SIZE] = { 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82 };

int device_open(bool may_lose)
{
	int fd = open("/dev/model", O_WRONLY | (may_lose ? O_NONBLOCK : 0));

	if (fd < 0)
		err(1, "/dev/model");
	return fd;
}

size_t device_write(int fd, const void *bytes, size_t size)
{
	ssize_t written = write(fd, bytes, size);

	if (written < 0 && errno != EAGAIN)
		err(1, "write");
	return written < 0 ? 0 : (size_t)written;
}

void move_to_cpu(unsigned long cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set) != 0)
		err(1, "CPU %lu", cpu);
}

uint64_t hardware_time(void)
{
#ifdef __aarch64__
	uint64_t ticks;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
#else
	return __builtin_ia32_rdtsc();
#endif
}

uint8_t *put_number(uint8_t *to, uint64_t number, size_t size)
{
	for (size_t i = 0; i < size; i++)
		*to++ = (uint8_t)(number >> (8 * i));
	return to;
}
