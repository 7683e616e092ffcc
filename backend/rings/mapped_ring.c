#include "backend/rings/mapped_ring.h"

#include "backend/perfdata/record.h"
#include "budget.h"
#include "files.h"
#include "machine.h"
#include "resident.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

/* Enough to amortise a wake-up, and little enough that what has come by then fits one 1 MiB read. */
#define WAKEUP_BYTES (896 * KIB)

static uint64_t locked_bytes, mapped_count;

struct mapped_ring *mapped_ring_new(const struct ring_shape *shape)
{
	struct mapped_ring *ring = malloc(sizeof(*ring));

	if (ring)
		*ring = (struct mapped_ring){ .refs = 1, .shape = *shape, .fd = -1 };
	return ring;
}

struct mapped_ring *mapped_ring_get(struct mapped_ring *ring)
{
	if (ring)
		ref_take(&ring->refs);
	return ring;
}

void mapped_ring_put(struct mapped_ring *ring)
{
	if (!ring || !ref_drop(&ring->refs))
		return;
	mapped_ring_unmap(ring);
	map_fini(&ring->ids);
	free(ring);
}

bool mapped_ring_has_shape(const struct mapped_ring *ring, const struct ring_shape *shape)
{
	return ring && ring->shape.data_bytes == shape->data_bytes && ring->shape.aux_bytes == shape->aux_bytes &&
	       ring->shape.monotonic == shape->monotonic && ring->shape.overwrite == shape->overwrite;
}

uint64_t mapped_ring_bytes(const struct ring_shape *shape)
{
	return machine_page_size() + shape->data_bytes + shape->aux_bytes;
}

uint64_t mapped_rings_locked_bytes(void)
{
	return __atomic_load_n(&locked_bytes, __ATOMIC_RELAXED);
}

uint64_t mapped_rings_descriptors(void)
{
	return __atomic_load_n(&mapped_count, __ATOMIC_RELAXED);
}

/* `sign` is 1 or -1. Emptying a ring at stop may take as much again, so that is promised. */
static void account(const struct ring_shape *shape, int64_t sign)
{
	uint64_t bytes = mapped_ring_bytes(shape);

	__atomic_fetch_add(&locked_bytes, (uint64_t)sign * bytes, __ATOMIC_RELAXED);
	__atomic_fetch_add(&mapped_count, (uint64_t)sign, __ATOMIC_RELAXED);
	(sign > 0 ? budget_force : budget_give)(bytes);
	resident_add_mapped(sign * (int64_t)bytes);
	if (shape->kind == RING_SAMPLES || shape->kind == RING_TRACE)
		budget_promise(sign * (int64_t)bytes);
}

/* All the events of a ring must agree on the clock. */
static void ring_shape_attr(const struct ring_shape *shape, struct perf_event_attr *attr)
{
	attr->use_clockid = shape->monotonic;
	attr->clockid = shape->monotonic ? CLOCK_MONOTONIC : 0;
}

static void set_watermark(const struct ring_shape *shape, struct perf_event_attr *attr)
{
	attr->watermark = 1;
	attr->wakeup_watermark = (uint32_t)(shape->kind == RING_SIGNAL ? shape->data_bytes
								       : min_u64(shape->data_bytes / 4, WAKEUP_BYTES));
}

static int map_aux(struct mapped_ring *ring, int fd)
{
	struct perf_event_mmap_page *page = ring->page;
	void *bytes;

	page->aux_offset = machine_page_size() + ring->shape.data_bytes;
	page->aux_size = ring->shape.aux_bytes;
	/* Without write access the kernel ignores our tail, and overwrites. */
	bytes = mmap(NULL, page->aux_size, PROT_READ | (ring->shape.overwrite ? 0 : PROT_WRITE), MAP_SHARED, fd,
		     (off_t)page->aux_offset);
	if (bytes == MAP_FAILED)
		return -errno;
	ring->aux =
		(struct ring){ (uint64_t *)&page->aux_head, (uint64_t *)&page->aux_tail, bytes, page->aux_size, NULL };
	/* A ring of one page would never have a whole page to give back. */
	if (page->aux_size > RING_PAGE) {
		ring->aux_tail = 0;
		ring->aux.page_tail = ring->aux.tail;
		ring->aux.tail = &ring->aux_tail;
	}
	return 0;
}

static int map_rings(struct mapped_ring *ring, int fd)
{
	const struct ring_shape *shape = &ring->shape;
	uint8_t *bytes = mmap(NULL, machine_page_size() + shape->data_bytes,
			      PROT_READ | (shape->kind == RING_SIGNAL ? 0 : PROT_WRITE), MAP_SHARED, fd, 0);

	if (bytes == MAP_FAILED)
		return -errno;
	account(shape, 1);
	ring->page = (struct perf_event_mmap_page *)bytes;
	ring->data = (struct ring){ (uint64_t *)&ring->page->data_head, (uint64_t *)&ring->page->data_tail,
				    bytes + machine_page_size(), shape->data_bytes, NULL };
	return shape->aux_bytes ? map_aux(ring, fd) : 0;
}

static int redirect(int fd, int to)
{
	return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, to) ? -errno : 0;
}

int mapped_ring_connect(struct mapped_ring *ring, int event_fd)
{
	bool event_owns = ring->shape.kind == RING_TRACE;
	union attr attr = dummy_attr();
	int result;

	if (ring->page)
		return redirect(event_fd, ring->fd);
	attr.pe.disabled = 1;
	ring_shape_attr(&ring->shape, &attr.pe);
	set_watermark(&ring->shape, &attr.pe);
	ring->fd = perf_open(&attr, getpid(), ring->shape.cpu, -1, 0);
	result = ring->fd < 0 ? ring->fd : map_rings(ring, event_owns ? event_fd : ring->fd);
	if (!result)
		result = event_owns ? redirect(ring->fd, event_fd) : redirect(event_fd, ring->fd);
	if (result)
		mapped_ring_unmap(ring);
	return result;
}

void mapped_ring_unmap(struct mapped_ring *ring)
{
	if (ring->aux.size)
		munmap((void *)ring->aux.bytes, ring->aux.size);
	if (ring->page) {
		munmap(ring->page, machine_page_size() + ring->data.size);
		account(&ring->shape, -1);
	}
	fd_close(&ring->fd);
	ring->page = NULL;
	ring->data = ring->aux = (struct ring){ 0 };
	ring->fd_count = ring->cut_count = ring->noted = 0;
	ring->tracing = (struct tracing){ 0 };
	ring->holes.count = 0;
}

void mapped_ring_switch_tracer(const struct mapped_ring *ring, bool on)
{
	for (size_t i = 0; i < ring->fd_count; i++)
		ioctl(ring->fds[i], on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t mapped_ring_refused_ns(const struct mapped_ring *ring)
{
	struct {
		uint64_t members, enabled_ns, running_ns, value, lost;
	} reading;
	uint64_t sum = 0;

	for (size_t i = 0; i < ring->fd_count; i++)
		if (read(ring->fds[i], &reading, sizeof(reading)) > 0)
			sum += reading.enabled_ns - reading.running_ns;
	return sum;
}
