/*
 * Linked with all of the daemon, this puts a producer in memory where Intel PT would be. A dummy event stands in for
 * the tracer, so the control page, the data ring and the wake-ups are the kernel's. Only the AUX ring is ours, and like
 * the hardware the producer spends no CPU time on its bytes: it just moves the head. It serves CPU 0 alone.
 */
#include "backend/machine/pmu.h"

#include <err.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* As in the sysfs that rows/aux.sh makes. */
#define PT_TYPE 4242
#define PSB_PERIOD (16 * KIB)
#define PAUSE_US 400

/* The linker's --wrap joins these names up. */
int real_perf_open(union attr *attr, int pid, int cpu, int group, unsigned long flags) __asm__("__real_perf_open");
int our_perf_open(union attr *attr, int pid, int cpu, int group, unsigned long flags) __asm__("__wrap_perf_open");
void *real_mmap(void *at, size_t size, int access, int flags, int fd, off_t offset) __asm__("__real_mmap");
void *our_mmap(void *at, size_t size, int access, int flags, int fd, off_t offset) __asm__("__wrap_mmap");
int real_munmap(void *at, size_t size) __asm__("__real_munmap");
int our_munmap(void *at, size_t size) __asm__("__wrap_munmap");

static int tracer_fd = -1;
static struct perf_event_mmap_page *page;
static pthread_t producer;
static uint8_t *ring;

/* Keeps the ring half full. Renaming the thread writes a record, which wakes the drain as an AUX record would. */
static void *produce(void *unused)
{
	cpu_set_t first;

	CPU_ZERO(&first);
	CPU_SET(0, &first);
	if (sched_setaffinity(0, sizeof(first), &first))
		err(1, "CPU 0");
	for (;; usleep(PAUSE_US)) {
		uint64_t head = __atomic_load_n(&page->aux_tail, __ATOMIC_ACQUIRE) + page->aux_size / 2;

		if (__atomic_exchange_n(&page->aux_head, head, __ATOMIC_RELEASE) != head)
			prctl(PR_SET_NAME, "producer");
	}
	return unused;
}

int our_perf_open(union attr *attr, int pid, int cpu, int group, unsigned long flags)
{
	union attr dummy = *attr;

	if (attr->pe.type != PT_TYPE)
		return real_perf_open(attr, pid, cpu, group, flags);
	dummy.pe.type = PERF_TYPE_SOFTWARE;
	dummy.pe.config = PERF_COUNT_SW_DUMMY;
	dummy.pe.comm = dummy.pe.watermark = dummy.pe.wakeup_watermark = 1;
	return tracer_fd = real_perf_open(&dummy, pid, cpu, group, flags);
}

void *our_mmap(void *at, size_t size, int access, int flags, int fd, off_t offset)
{
	if (fd < 0 || fd != tracer_fd)
		return real_mmap(at, size, access, flags, fd, offset);
	if (!offset)
		return page = real_mmap(at, size, access, flags, fd, 0);
	tracer_fd = -1;
	ring = real_mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (ring == MAP_FAILED)
		err(1, "the AUX ring");
	/* A PSB, then short TNT packets. */
	for (size_t i = 0; i < size; i++)
		ring[i] = i % PSB_PERIOD >= 16 ? 0xaa : i % 2 ? 0x82 : 0x02;
	if (pthread_create(&producer, NULL, produce, NULL))
		errx(1, "cannot start the producer");
	return ring;
}

int our_munmap(void *at, size_t size)
{
	if (at == ring) {
		pthread_cancel(producer);
		pthread_join(producer, NULL);
		ring = NULL;
	}
	return real_munmap(at, size);
}
