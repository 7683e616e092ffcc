#include "backend/rings/clock.h"

#include "backend/perfdata/record.h"
#include "files.h"
#include "machine.h"

#include <sys/mman.h>
#include <sys/prctl.h>

#define CLOCK_TRIES 8

static void read_conversion(const volatile struct perf_event_mmap_page *page, struct time_conv *conv)
{
	uint32_t sequence;

	/* Only our own thread's scheduling rewrites this page, so volatile is ordering enough. */
	do {
		sequence = page->lock;
		*conv = (struct time_conv){ .shift = page->time_shift,
					    .mult = page->time_mult,
					    .zero = page->time_zero,
					    .cycles = page->time_cycles,
					    .mask = page->time_mask,
					    .valid = page->cap_user_time_zero,
					    .is_short = page->cap_user_time_short };
	} while (page->lock != sequence);
	if (!conv->valid || !conv->mult)
		*conv = (struct time_conv){ 0 };
}

/* No call reads perf's clock, but renaming a thread makes a record that carries it. */
int perf_clock_measure(struct perf_clock *clock)
{
	union attr attr = dummy_attr();
	int fd SCOPED(fd_close) = -1;
	struct perf_event_mmap_page *page;
	uint64_t narrowest = UINT64_MAX;
	char name[16] = "";

	attr.pe.comm = attr.pe.sample_id_all = 1;
	attr.pe.sample_type = PERF_SAMPLE_TIME;
	fd = perf_open(&attr, 0, -1, -1, 0);
	if (fd < 0)
		return fd;
	page = mmap(NULL, 2 * machine_page_size(), PROT_READ, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return -errno;
	prctl(PR_GET_NAME, name);
	for (int i = 0; i < CLOCK_TRIES; i++) {
		uint64_t before = now_ns(), width, head;

		prctl(PR_SET_NAME, name);
		width = now_ns() - before;
		head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
		if (head && width < narrowest) {
			narrowest = width;
			clock->offset_ns =
				(int64_t)(before + width / 2 - load_u64((char *)page + machine_page_size() + head - 8));
		}
	}
	read_conversion(page, &clock->conv);
	clock->conv.zero += clock->conv.valid ? (uint64_t)clock->offset_ns : 0;
	munmap(page, 2 * machine_page_size());
	return narrowest == UINT64_MAX ? -EIO : 0;
}
