/*
 * Linked with --wrap into the daemon that runs under ThreadSanitizer, this stands in for Intel PT. A dummy event takes
 * the tracer's place, so the control page, the data ring and the wake-ups are the kernel's. Only the AUX rings are
 * ours. One thread moves their heads over bytes that never change, while the event is enabled and the ring has room.
 *
 * This file is compiled without the sanitizer and has a lock of its own making. A lock that the sanitizer could see
 * would order the daemon's threads, and so hide their races.
 */
#include "backend/machine/pmu.h"

#include <err.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* As in the sysfs that the script `run` makes. */
#define PT_TYPE 4242
#define MAX_FDS 4096
#define PSB_PERIOD (4 * KIB)
#define PAUSE_US 5000

int real_perf_open(union attr *attr, int pid, int cpu, int group, unsigned long flags) __asm__("__real_perf_open");
int our_perf_open(union attr *attr, int pid, int cpu, int group, unsigned long flags) __asm__("__wrap_perf_open");
void *real_mmap(void *at, size_t size, int access, int flags, int fd, off_t offset) __asm__("__real_mmap");
void *our_mmap(void *at, size_t size, int access, int flags, int fd, off_t offset) __asm__("__wrap_mmap");
int real_munmap(void *at, size_t size) __asm__("__real_munmap");
int our_munmap(void *at, size_t size) __asm__("__wrap_munmap");
int real_ioctl(int fd, unsigned long request, void *argument) __asm__("__real_ioctl");
int our_ioctl(int fd, unsigned long request, void *argument) __asm__("__wrap_ioctl");

/* By descriptor. */
static struct stand_in {
	bool is_tracer, enabled, overwrites;
	struct perf_event_mmap_page *page;
	uint8_t *ring;
} events[MAX_FDS];
static bool locked, started;

static void lock(void)
{
	while (__atomic_test_and_set(&locked, __ATOMIC_ACQUIRE))
		usleep(50);
}

static void unlock(void)
{
	__atomic_clear(&locked, __ATOMIC_RELEASE);
}

static bool advance(const struct stand_in *event)
{
	struct perf_event_mmap_page *page = event->page;
	uint64_t head = page->aux_head + PSB_PERIOD;

	if (!event->overwrites && head - __atomic_load_n(&page->aux_tail, __ATOMIC_ACQUIRE) > page->aux_size)
		return false;
	__atomic_store_n(&page->aux_head, head, __ATOMIC_RELEASE);
	return !event->overwrites;
}

/* Renaming the thread writes a record on its CPU, which wakes that CPU's drain as an AUX record would. */
static void *produce(void *unused)
{
	for (unsigned turn = 0;; turn++) {
		bool wakes = false;
		cpu_set_t cpus;

		CPU_ZERO(&cpus);
		CPU_SET(turn % 2, &cpus);
		sched_setaffinity(0, sizeof(cpus), &cpus);
		lock();
		for (int fd = 0; fd < MAX_FDS; fd++)
			wakes |= events[fd].ring && events[fd].enabled && advance(&events[fd]);
		unlock();
		if (wakes)
			prctl(PR_SET_NAME, "producer");
		usleep(PAUSE_US);
	}
	return unused;
}

int our_perf_open(union attr *attr, int pid, int cpu, int group, unsigned long flags)
{
	bool is_tracer = attr->pe.type == PT_TYPE;
	union attr dummy = *attr;
	int fd;

	dummy.pe.type = PERF_TYPE_SOFTWARE;
	dummy.pe.config = PERF_COUNT_SW_DUMMY;
	dummy.pe.comm = dummy.pe.watermark = dummy.pe.wakeup_watermark = 1;
	fd = real_perf_open(is_tracer ? &dummy : attr, pid, cpu, group, flags);
	if (fd >= MAX_FDS)
		errx(1, "the stand-in tracer takes only %d descriptors", MAX_FDS);
	if (fd < 0)
		return fd;
	lock();
	events[fd] = (struct stand_in){ .is_tracer = is_tracer, .enabled = !attr->pe.disabled };
	unlock();
	return fd;
}

int our_ioctl(int fd, unsigned long request, void *argument)
{
	if (fd >= 0 && fd < MAX_FDS && (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE)) {
		lock();
		events[fd].enabled = request == PERF_EVENT_IOC_ENABLE;
		unlock();
	}
	return real_ioctl(fd, request, argument);
}

void *our_mmap(void *at, size_t size, int access, int flags, int fd, off_t offset)
{
	pthread_t producer;
	uint8_t *ring;

	if (fd < 0 || fd >= MAX_FDS || !(flags & MAP_SHARED) || !events[fd].is_tracer)
		return real_mmap(at, size, access, flags, fd, offset);
	if (!offset)
		return events[fd].page = real_mmap(at, size, access, flags, fd, 0);
	ring = real_mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (ring == MAP_FAILED)
		return ring;
	/* A PSB and a PSBEND, then short TNT packets. */
	for (size_t i = 0; i < size; i++)
		ring[i] = i % PSB_PERIOD >= 18 ? 0xaa : i % PSB_PERIOD == 17 ? 0x23 : i % 2 ? 0x82 : 0x02;
	lock();
	events[fd].ring = ring;
	events[fd].overwrites = !(access & PROT_WRITE);
	unlock();
	if (!__atomic_test_and_set(&started, __ATOMIC_RELAXED) &&
	    (pthread_create(&producer, NULL, produce, NULL) || pthread_detach(producer)))
		errx(1, "cannot start the producer");
	return ring;
}

int our_munmap(void *at, size_t size)
{
	lock();
	for (int fd = 0; fd < MAX_FDS; fd++)
		if (events[fd].ring == at)
			events[fd].ring = NULL;
	unlock();
	return real_munmap(at, size);
}
