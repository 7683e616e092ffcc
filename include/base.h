/* Small things that every part uses: errors, growing arrays and buffers, locks and clocks. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)
#define NS_PER_MS ((uint64_t)1000000)
#define NS_PER_S ((uint64_t)1000000000)

/* The kernel keeps no more of a thread's name, and then a NUL. */
#define COMM_BYTES 15

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(text, first) __attribute__((format(printf, text, first)))
/* For the parts of an inner loop whose state has to stay in registers. */
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
	return (value + unit - 1) / unit * unit;
}

static inline int compare_u64(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* Loads from bytes that may be unaligned, as anything read from a file is. */
static inline uint64_t load_u64(const void *bytes)
{
	uint64_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

static inline uint32_t load_u32(const void *bytes)
{
	uint32_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

static inline uint16_t load_u16(const void *bytes)
{
	uint16_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

static inline void store_u64(void *bytes, uint64_t value)
{
	memcpy(bytes, &value, sizeof(value));
}

/*
 * A failure: `code` is a positive errno, and `text` explains it to the user. `part` is the piece of the user's input
 * that caused it, which error_log marks with a caret.
 */
struct error {
	int code;
	char part[256];
	char text[640];
};

void error_format(struct error *err, int code, const char *format, ...) PRINTF(3, 4);
void error_blame(struct error *err, const char *part);
void error_append(struct error *err, const char *format, ...) PRINTF(2, 3);

/* The error as -errno, and never 0. The sign bit is already set; setting it again lets the static analyser see that. */
static inline int error_result(const struct error *err)
{
	return (err->code > 0 ? -err->code : -EIO) | INT32_MIN;
}

/*
 * These fill in the error from a positive errno and return -errno. They are macros so that the static analyser sees
 * that the result is negative.
 */
#define error_set(err, ...) (error_format(err, __VA_ARGS__), error_result(err))
#define error_at(err, part, ...) (error_format(err, __VA_ARGS__), error_blame(err, part), error_result(err))
#define error_oom(err) (error_format(err, ENOMEM, "the daemon is out of memory, or has reached memory="), -ENOMEM)

/* A growing array. All zeros is an empty one. */
#define VEC(type)                                                                                                      \
	struct {                                                                                                       \
		type *items; /* NOLINT(bugprone-macro-parentheses) */                                                  \
		size_t count, capacity;                                                                                \
	}

bool vec_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size);

#define vec_reserve(vec, more)                                                                                         \
	(((vec)->items && (vec)->count + (more) <= (vec)->capacity) ||                                                 \
	 (vec_grow(&(vec)->items, &(vec)->capacity, (vec)->count + (more), sizeof(*(vec)->items)) && (vec)->items))
#define vec_push(vec, ...) (vec_reserve(vec, 1) && ((vec)->items[(vec)->count++] = (__VA_ARGS__), true))
/* Adds items of zeros until there is one at that index. */
#define vec_reach(vec, index)                                                                                          \
	((index) < (vec)->count ||                                                                                     \
	 (vec_reserve(vec, (index) + 1 - (vec)->count) &&                                                              \
	  (memset((vec)->items + (vec)->count, 0, ((index) + 1 - (vec)->count) * sizeof(*(vec)->items)),               \
	   (vec)->count = (index) + 1, true)))
#define vec_last(vec) (&(vec)->items[(vec)->count - 1])
#define vec_remove(vec, index, n)                                                                                      \
	(memmove((vec)->items + (index), (vec)->items + (index) + (n),                                                 \
		 ((vec)->count - (index) - (n)) * sizeof(*(vec)->items)),                                              \
	 (vec)->count -= (n))
#define vec_sort(vec, compare)                                                                                         \
	((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)
/* Binary search: the number of items for which `item.member op key` is true. Those items must all come first. */
#define vec_bisect(vec, member, op, key)                                                                               \
	({                                                                                                             \
		size_t low_ = 0, high_ = (vec)->count;                                                                 \
		while (low_ < high_) {                                                                                 \
			size_t middle_ = (low_ + high_) / 2;                                                           \
			if ((vec)->items[middle_].member op(key))                                                      \
				low_ = middle_ + 1;                                                                    \
			else                                                                                           \
				high_ = middle_;                                                                       \
		}                                                                                                      \
		low_;                                                                                                  \
	})
#define vec_fini(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define vec_each(it, vec) for (__auto_type it = (vec)->items; it && it < (vec)->items + (vec)->count; it++)

/* A growing byte buffer. A failed allocation sets `failed`, which stays set, so a writer checks once, at the end. */
struct buf {
	char *data;
	size_t size, capacity;
	bool failed;
};

bool buf_grow(struct buf *buf, size_t more);

/* Room for `more` bytes and a NUL after the contents, or NULL. The caller adds what it wrote to `size`. */
static inline char *buf_room(struct buf *buf, size_t more)
{
	if (buf->capacity - buf->size <= more && !buf_grow(buf, more))
		return NULL;
	return buf->data ? buf->data + buf->size : NULL;
}

static inline void buf_add(struct buf *buf, const void *bytes, size_t size)
{
	char *room = size ? buf_room(buf, size) : NULL;

	if (room) {
		memcpy(room, bytes, size);
		buf->size += size;
	}
}

static inline void buf_char(struct buf *buf, char c)
{
	buf_add(buf, &c, 1);
}

static inline void buf_str(struct buf *buf, const char *text)
{
	buf_add(buf, text, strlen(text));
}

void buf_printf(struct buf *buf, const char *format, ...) PRINTF(2, 3);
void buf_fill(struct buf *buf, char c, size_t count);
void buf_append(struct buf *buf, const struct buf *other);
void buf_decimal(struct buf *buf, uint64_t value);
/* How many bytes that adds. */
size_t decimal_digits(uint64_t value);
void buf_hex(struct buf *buf, uint64_t value);
void buf_u32(struct buf *buf, uint32_t value);
void buf_u64(struct buf *buf, uint64_t value);
/* The contents as a C string, valid until the buffer next changes. */
const char *buf_text(struct buf *buf);
void buf_fini(struct buf *buf);

#define SCOPED(cleanup_function) __attribute__((cleanup(cleanup_function)))
#define SCOPED_BUF(name) struct buf name SCOPED(buf_fini) = { 0 }

static inline pthread_mutex_t *mutex_enter(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

static inline void mutex_leave(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)
/* Holds the mutex to the end of the scope. */
#define GUARD(mutex)                                                                                                   \
	pthread_mutex_t *PASTE(guard_, __LINE__) SCOPED(mutex_leave) __attribute__((unused)) = mutex_enter(mutex)

/* A faster memcpy for large blocks when neither the source nor the destination is in the CPU's caches. */
void copy_cold(void *to, const void *from, size_t size);

void ref_take(int *refs);
/* Returns true if that was the last reference, and the caller must free the object. */
bool ref_drop(int *refs);

uint64_t now_ns(void);
int64_t realtime_offset_ns(void);
/* Waits on a condition until a CLOCK_MONOTONIC time; false once that has passed. */
bool cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, uint64_t deadline_ns);
/* Takes the lock if that is possible within a short time. */
bool mutex_lock_within(pthread_mutex_t *mutex, uint64_t ns);
