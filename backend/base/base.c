#include "base.h"

#include "resident.h"

#include <stdio.h>
#include <time.h>

void error_format(struct error *err, int code, const char *format, ...)
{
	va_list args;

	err->code = code;
	err->part[0] = '\0';
	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
}

void error_blame(struct error *err, const char *part)
{
	snprintf(err->part, sizeof(err->part), "%s", part);
}

void error_append(struct error *err, const char *format, ...)
{
	size_t used = strlen(err->text);
	va_list args;

	va_start(args, format);
	vsnprintf(err->text + used, sizeof(err->text) - used, format, args);
	va_end(args);
}

bool vec_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size)
{
	/* Spare capacity counts against memory=. A large block grows by remapping, so small steps cost little. */
	size_t step = *capacity * item_size < MIB ? *capacity : *capacity / 8;
	size_t larger = max_u64(max_u64(needed, *capacity + step), 4), bytes;
	void *items;

	if (__builtin_mul_overflow(larger, item_size, &bytes))
		return false;
	memcpy(&items, items_pointer, sizeof(items));
	items = resident_grow(items, *capacity * item_size, bytes);
	if (!items)
		return false;
	memcpy(items_pointer, &items, sizeof(items));
	*capacity = larger;
	return true;
}

/* The hardware's prefetcher stops at each page's end. Asking ahead ourselves beats memcpy. */
void copy_cold(void *to, const void *from, size_t size)
{
	enum { LINE = 64, AHEAD = 4096 };
	size_t done = size < 2 * (size_t)AHEAD ? 0 : -(uintptr_t)to % LINE;

	memcpy(to, from, done);
	for (; done + AHEAD + LINE <= size; done += LINE) {
		__builtin_prefetch((const char *)from + done + AHEAD);
		__builtin_prefetch((char *)to + done + AHEAD, 1);
		memcpy((char *)to + done, (const char *)from + done, LINE);
	}
	memcpy((char *)to + done, (const char *)from + done, size - done);
}

void ref_take(int *refs)
{
	__atomic_fetch_add(refs, 1, __ATOMIC_RELAXED);
}

bool ref_drop(int *refs)
{
	return __atomic_sub_fetch(refs, 1, __ATOMIC_ACQ_REL) == 0;
}

static uint64_t clock_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

uint64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

int64_t realtime_offset_ns(void)
{
	return (int64_t)(clock_ns(CLOCK_REALTIME) - now_ns());
}

bool cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, uint64_t deadline_ns)
{
	struct timespec deadline = { (time_t)(deadline_ns / NS_PER_S), (long)(deadline_ns % NS_PER_S) };

	return pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &deadline) != ETIMEDOUT;
}

/* TSan does not know pthread_mutex_clocklock, so this goes by the time of day. */
bool mutex_lock_within(pthread_mutex_t *mutex, uint64_t ns)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	ns += (uint64_t)deadline.tv_nsec;
	deadline = (struct timespec){ deadline.tv_sec + (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };
	return !pthread_mutex_timedlock(mutex, &deadline);
}
