// SPDX-License-Identifier: MIT
/* Fills the AUX ring, and opens and closes its transactions when the real drivers do. */
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "test_pmu.h"

struct ring {
	u8 *base;
	size_t size;
	bool overwrite;
};

/* A run is one perf_aux_output_begin() transaction. */
struct run {
	struct perf_event *event; /* scheduled on this CPU, or NULL */
	const struct model *model;
	struct ring *ring; /* NULL while the hardware stands still */
	struct perf_output_handle handle;
	size_t written;
};

static DEFINE_PER_CPU(struct run, runs);

void *ring_new(struct perf_event *event, void **pages, int count, bool overwrite)
{
	struct page **list = kvcalloc(count, sizeof(*list), GFP_KERNEL);
	struct ring *ring = kzalloc(sizeof(*ring), GFP_KERNEL);

	if (list && ring && count >= 2) {
		for (int i = 0; i < count; i++)
			list[i] = virt_to_page(pages[i]);
		ring->base = vmap(list, count, VM_MAP, PAGE_KERNEL);
		ring->size = count * PAGE_SIZE;
		ring->overwrite = overwrite;
	}
	kvfree(list);
	if (ring && ring->base)
		return ring;
	kfree(ring);
	return NULL;
}

void ring_free(void *ring)
{
	vunmap(((struct ring *)ring)->base);
	kfree(ring);
}

static size_t run_offset(const struct run *run)
{
	return (run->handle.head + run->written) & (run->ring->size - 1);
}

static size_t run_room(const struct run *run)
{
	return run->ring->overwrite ? SIZE_MAX : run->handle.size - run->written;
}

static void run_begin(struct run *run)
{
	run->ring = perf_aux_output_begin(&run->handle, run->event);
	run->written = 0;
}

static void run_end(struct run *run, u64 flags)
{
	size_t size = run->written;

	if (run->ring->overwrite) {
		size_t offset = run_offset(run);

		switch (run->model->head_style) {
		case HEAD_BELOW_SIZE:
			run->handle.head = offset;
			size = run->ring->size;
			break;
		case HEAD_UP_TO_SIZE:
			run->handle.head = offset == 0 && size ? run->ring->size : offset;
			break;
		case HEAD_FREE_RUNNING:
			run->handle.head += size;
			break;
		}
	}
	if (flags)
		perf_aux_output_flag(&run->handle, flags);
	perf_aux_output_end(&run->handle, size);
	run->ring = NULL;
}

/* The hardware's interrupt: publishes the run, and starts the next unless trace was cut short. */
static void run_interrupt(struct run *run, u64 flags)
{
	run_end(run, flags);
	if (!(flags & PERF_AUX_FLAG_TRUNCATED))
		run_begin(run);
}

static void run_copy(struct run *run, const u8 *bytes, size_t size)
{
	size_t offset = run_offset(run);
	size_t first = min(size, run->ring->size - offset);

	memcpy(run->ring->base + offset, bytes, first);
	memcpy(run->ring->base, bytes + first, size - first);
	run->written += size;
}

/* The zeros needed so that a record of this size crosses no limit. */
static size_t run_padding(const struct run *run, size_t size)
{
	size_t span = run->ring->size / (run->ring->overwrite && run->model->overwrites_halves ? 2 : 1);
	size_t left = span - run_offset(run) % span;

	return run->model->whole_records && size > left ? left : 0;
}

/* Padding moves aux_head without any PERF_RECORD_AUX. */
static void run_pad(struct run *run, size_t size)
{
	run_interrupt(run, 0);
	if (!run->ring)
		return;
	memset(run->ring->base + run_offset(run), 0, size);
	if (run->ring->overwrite)
		run->handle.head = (run->handle.head + size) & (run->ring->size - 1);
	else
		perf_aux_output_skip(&run->handle, size);
}

/* A writer that can wait leaves a quarter free, since a reader must assume that a nearly full ring has lost trace. */
static bool run_fits(const struct run *run, size_t size, bool may_lose)
{
	return run->ring && run_padding(run, size) + size + (may_lose ? 0 : run->ring->size / 4) < run_room(run);
}

static size_t run_overflow(struct run *run, const u8 *bytes, size_t size)
{
	size_t kept = run->model->whole_records ? 0 : min(size, run_room(run));

	run_copy(run, bytes, kept);
	run_interrupt(run, PERF_AUX_FLAG_TRUNCATED);
	return kept;
}

/* Returns the bytes that reached the ring. Unless may_lose is set, that is all or none, and tracing never stops. */
size_t ring_write(const u8 *bytes, size_t size, bool may_lose, u64 flags)
{
	struct run *run = this_cpu_ptr(&runs);
	size_t padding;

	/* Only a new run sees the room that the reader has made. */
	if (run->ring && !run_fits(run, size, may_lose))
		run_interrupt(run, 0);
	if (!run_fits(run, size, may_lose))
		return run->ring && may_lose ? run_overflow(run, bytes, size) : 0;
	padding = run_padding(run, size);
	if (padding)
		run_pad(run, padding);
	if (!run->ring)
		return 0;
	run_copy(run, bytes, size);
	if (flags || (!run->ring->overwrite && run->handle.head + run->written >= run->handle.wakeup))
		run_interrupt(run, flags);
	return size;
}

bool ring_is_taken(void)
{
	return this_cpu_ptr(&runs)->event;
}

void ring_start(struct perf_event *event, const struct model *model)
{
	struct run *run = this_cpu_ptr(&runs);

	run->event = event;
	run->model = model;
	run_begin(run);
}

void ring_stop(void)
{
	struct run *run = this_cpu_ptr(&runs);

	if (run->ring)
		run_end(run, 0);
	run->event = NULL;
}
