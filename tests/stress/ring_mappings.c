/*
 * Linked with --wrap into the daemon that runs under ThreadSanitizer. liburing maps and unmaps by raw system calls, so
 * the sanitizer takes a new ring for the last one at that address. This lock shows it the order that the kernel keeps.
 */
#include <liburing.h>

#include "base.h"

int real_init(unsigned entries, struct io_uring *ring, unsigned flags) __asm__("__real_io_uring_queue_init");
int wrap_init(unsigned entries, struct io_uring *ring, unsigned flags) __asm__("__wrap_io_uring_queue_init");
void real_exit(struct io_uring *ring) __asm__("__real_io_uring_queue_exit");
void wrap_exit(struct io_uring *ring) __asm__("__wrap_io_uring_queue_exit");

static pthread_mutex_t address_space = PTHREAD_MUTEX_INITIALIZER;

int wrap_init(unsigned entries, struct io_uring *ring, unsigned flags)
{
	GUARD(&address_space);
	return real_init(entries, ring, flags);
}

void wrap_exit(struct io_uring *ring)
{
	GUARD(&address_space);
	real_exit(ring);
}
