/* One of the kernel's rings. It alone writes *head, we alone write *tail. Both run free, modulo 2^64. */
#pragma once

#include "base.h"

struct ring {
	const uint64_t *head;
	uint64_t *tail;
	const uint8_t *bytes;
	uint64_t size; /* a power of two, or 0 if there is no ring */
	/*
	 * If this is set, `tail` is private, and the kernel is told here of whole pages only. With a tail inside a
	 * page, PT's driver can count its room a page short. It then stops early, or puts its stop mark behind the head
	 * and overwrites unread trace.
	 */
	uint64_t *page_tail;
};

#define RING_PAGE (4 * KIB)

static inline uint64_t ring_head(const struct ring *ring)
{
	/* Acquire, paired with the kernel's barrier before it moves head: bytes below head are complete. */
	return ring->size ? __atomic_load_n(ring->head, __ATOMIC_ACQUIRE) : 0;
}

static inline uint64_t ring_tail(const struct ring *ring)
{
	return ring->size ? __atomic_load_n(ring->tail, __ATOMIC_RELAXED) : 0;
}

/* The tail as the kernel knows it. */
static inline uint64_t ring_kernel_tail(const struct ring *ring)
{
	return ring->page_tail ? __atomic_load_n(ring->page_tail, __ATOMIC_RELAXED) : ring_tail(ring);
}

static inline void ring_release(struct ring *ring, uint64_t position)
{
	/* A full barrier, paired with the kernel's check for room: our reads end before it may reuse the bytes. */
	__atomic_store_n(ring->tail, position, __ATOMIC_SEQ_CST);
	if (ring->page_tail)
		__atomic_store_n(ring->page_tail, position - position % RING_PAGE, __ATOMIC_SEQ_CST);
}

/* How many of `size` bytes at a position lie before the ring's end. */
static inline size_t ring_before_end(const struct ring *ring, uint64_t position, size_t size)
{
	return min_u64(size, ring->size - (position & (ring->size - 1)));
}

static inline const uint8_t *ring_at(const struct ring *ring, uint64_t position)
{
	return ring->bytes + (position & (ring->size - 1));
}

static inline void ring_copy(const struct ring *ring, uint64_t position, void *to, size_t size)
{
	size_t first = ring_before_end(ring, position, size);

	copy_cold(to, ring_at(ring, position), first);
	copy_cold((uint8_t *)to + first, ring->bytes, size - first);
}
