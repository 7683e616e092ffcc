#include "backend/rings/tap.h"

#include "backend/perfdata/record.h"
#include "budget.h"
#include "files.h"
#include "machine.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

/* Enough to amortise a wake-up, and little enough that what has come by then fits one 1 MiB read. */
#define WAKEUP_BYTES (896 * KIB)

static uint64_t locked_bytes, mapped_taps;

struct tap *tap_new(const struct tap_shape *shape)
{
	struct tap *tap = malloc(sizeof(*tap));

	if (tap)
		*tap = (struct tap){ .refs = 1, .shape = *shape, .fd = -1 };
	return tap;
}

struct tap *tap_get(struct tap *tap)
{
	if (tap)
		ref_take(&tap->refs);
	return tap;
}

void tap_put(struct tap *tap)
{
	if (!tap || !ref_drop(&tap->refs))
		return;
	tap_unmap(tap);
	map_fini(&tap->ids);
	free(tap);
}

bool tap_has_shape(const struct tap *tap, const struct tap_shape *shape)
{
	return tap && tap->shape.data_bytes == shape->data_bytes && tap->shape.aux_bytes == shape->aux_bytes &&
	       tap->shape.monotonic == shape->monotonic && tap->shape.overwrite == shape->overwrite;
}

uint64_t tap_bytes(const struct tap_shape *shape)
{
	return machine_page_size() + shape->data_bytes + shape->aux_bytes;
}

uint64_t taps_locked_bytes(void)
{
	return __atomic_load_n(&locked_bytes, __ATOMIC_RELAXED);
}

uint64_t taps_descriptors(void)
{
	return __atomic_load_n(&mapped_taps, __ATOMIC_RELAXED);
}

/* `sign` is 1 or -1. Emptying a ring at stop may take as much again, so that is promised. */
static void account(const struct tap_shape *shape, int64_t sign)
{
	uint64_t bytes = tap_bytes(shape);

	__atomic_fetch_add(&locked_bytes, (uint64_t)sign * bytes, __ATOMIC_RELAXED);
	__atomic_fetch_add(&mapped_taps, (uint64_t)sign, __ATOMIC_RELAXED);
	(sign > 0 ? budget_force : budget_give)(bytes);
	if (shape->kind == TAP_SAMPLES || shape->kind == TAP_TRACE)
		budget_promise(sign * (int64_t)bytes);
}

/* All the events of a ring must agree on the clock. */
static void tap_shape_attr(const struct tap_shape *shape, struct perf_event_attr *attr)
{
	attr->use_clockid = shape->monotonic;
	attr->clockid = shape->monotonic ? CLOCK_MONOTONIC : 0;
}

static void set_watermark(const struct tap_shape *shape, struct perf_event_attr *attr)
{
	attr->watermark = 1;
	attr->wakeup_watermark = (uint32_t)(shape->kind == TAP_SIGNAL ? shape->data_bytes
								      : min_u64(shape->data_bytes / 4, WAKEUP_BYTES));
}

static int map_aux(struct tap *tap, int fd)
{
	struct perf_event_mmap_page *page = tap->page;
	void *bytes;

	page->aux_offset = machine_page_size() + tap->shape.data_bytes;
	page->aux_size = tap->shape.aux_bytes;
	/* Without write access the kernel ignores our tail, and overwrites. */
	bytes = mmap(NULL, page->aux_size, PROT_READ | (tap->shape.overwrite ? 0 : PROT_WRITE), MAP_SHARED, fd,
		     (off_t)page->aux_offset);
	if (bytes == MAP_FAILED)
		return -errno;
	tap->aux = (struct ring){ (uint64_t *)&page->aux_head, (uint64_t *)&page->aux_tail, bytes, page->aux_size };
	return 0;
}

static int map_rings(struct tap *tap, int fd)
{
	const struct tap_shape *shape = &tap->shape;
	uint8_t *bytes = mmap(NULL, machine_page_size() + shape->data_bytes,
			      PROT_READ | (shape->kind == TAP_SIGNAL ? 0 : PROT_WRITE), MAP_SHARED, fd, 0);

	if (bytes == MAP_FAILED)
		return -errno;
	account(shape, 1);
	tap->page = (struct perf_event_mmap_page *)bytes;
	tap->data = (struct ring){ (uint64_t *)&tap->page->data_head, (uint64_t *)&tap->page->data_tail,
				   bytes + machine_page_size(), shape->data_bytes };
	return shape->aux_bytes ? map_aux(tap, fd) : 0;
}

static int redirect(int fd, int to)
{
	return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, to) ? -errno : 0;
}

int tap_connect(struct tap *tap, int event_fd)
{
	bool event_owns = tap->shape.kind == TAP_TRACE;
	union attr attr = dummy_attr();
	int result;

	if (tap->page)
		return redirect(event_fd, tap->fd);
	attr.pe.disabled = 1;
	tap_shape_attr(&tap->shape, &attr.pe);
	set_watermark(&tap->shape, &attr.pe);
	tap->fd = perf_open(&attr, getpid(), tap->shape.cpu, -1, 0);
	result = tap->fd < 0 ? tap->fd : map_rings(tap, event_owns ? event_fd : tap->fd);
	if (!result)
		result = event_owns ? redirect(tap->fd, event_fd) : redirect(event_fd, tap->fd);
	if (result)
		tap_unmap(tap);
	return result;
}

void tap_unmap(struct tap *tap)
{
	if (tap->aux.size)
		munmap((void *)tap->aux.bytes, tap->aux.size);
	if (tap->page) {
		munmap(tap->page, machine_page_size() + tap->data.size);
		account(&tap->shape, -1);
	}
	fd_close(&tap->fd);
	tap->page = NULL;
	tap->data = tap->aux = (struct ring){ 0 };
	tap->fd_count = tap->cut_count = tap->noted = 0;
	tap->tracing = (struct tracing){ 0 };
	tap->holes.count = 0;
}

void tap_switch_tracer(const struct tap *tap, bool on)
{
	for (size_t i = 0; i < tap->fd_count; i++)
		ioctl(tap->fds[i], on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t tap_refused_ns(const struct tap *tap)
{
	struct {
		uint64_t members, enabled_ns, running_ns, value, lost;
	} reading;
	uint64_t sum = 0;

	for (size_t i = 0; i < tap->fd_count; i++)
		if (read(tap->fds[i], &reading, sizeof(reading)) > 0)
			sum += reading.enabled_ns - reading.running_ns;
	return sum;
}
