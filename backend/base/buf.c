#include "base.h"

#include <stdio.h>

bool buf_grow(struct buf *buf, size_t more)
{
	if (more > SIZE_MAX / 4 || !vec_grow(&buf->data, &buf->capacity, max_u64(buf->size + more + 1, 128), 1)) {
		buf->failed = true;
		return false;
	}
	return true;
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	for (size_t wanted = 100;;) {
		char *room = buf_room(buf, wanted);
		va_list args;
		int length;

		if (!room)
			return;
		va_start(args, format);
		length = vsnprintf(room, buf->capacity - buf->size, format, args);
		va_end(args);
		if (length < 0)
			return;
		wanted = (size_t)length;
		if (wanted < buf->capacity - buf->size) {
			buf->size += wanted;
			return;
		}
	}
}

void buf_fill(struct buf *buf, char c, size_t count)
{
	char *room = buf_room(buf, count);

	if (room) {
		memset(room, c, count);
		buf->size += count;
	}
}

void buf_append(struct buf *buf, const struct buf *other)
{
	buf_add(buf, other->data, other->size);
	buf->failed |= other->failed;
}

size_t decimal_digits(uint64_t value)
{
	static const uint64_t powers[] = { 0,
					   10,
					   100,
					   1000,
					   10000,
					   100000,
					   1000000,
					   10000000,
					   100000000,
					   1000000000,
					   10000000000,
					   100000000000,
					   1000000000000,
					   10000000000000,
					   100000000000000,
					   1000000000000000,
					   10000000000000000,
					   100000000000000000,
					   1000000000000000000,
					   10000000000000000000u };
	/* 1233 / 4096 is the logarithm of 2. */
	size_t least = (size_t)(64 - __builtin_clzll(value | 1)) * 1233 / 4096;

	return least + (value >= powers[least]);
}

/* Tables hold millions of numbers, and printf would be most of their cost. */
void buf_decimal(struct buf *buf, uint64_t value)
{
	static const char pairs[] = "00010203040506070809101112131415161718192021222324252627282930313233343536373839"
				    "40414243444546474849505152535455565758596061626364656667686970717273747576777879"
				    "8081828384858687888990919293949596979899";
	size_t digits = decimal_digits(value);
	char *room = buf_room(buf, 20), *at;

	if (!room)
		return;
	buf->size += digits;
	for (at = room + digits; value >= 10000; value /= 10000) {
		size_t four = value % 10000;

		memcpy(at -= 2, pairs + four % 100 * 2, 2);
		memcpy(at -= 2, pairs + four / 100 * 2, 2);
	}
	for (; at - room >= 2; value /= 100)
		memcpy(at -= 2, pairs + value % 100 * 2, 2);
	if (at > room)
		*room = (char)('0' + value);
}

void buf_hex(struct buf *buf, uint64_t value)
{
	size_t digits = (size_t)(67 - __builtin_clzll(value | 1)) / 4;
	char *room = buf_room(buf, 18);

	if (!room)
		return;
	room[0] = '0';
	room[1] = 'x';
	for (size_t i = digits; i > 0; i--, value >>= 4)
		room[1 + i] = "0123456789abcdef"[value & 15];
	buf->size += 2 + digits;
}

void buf_u32(struct buf *buf, uint32_t value)
{
	buf_add(buf, &value, sizeof(value));
}

void buf_u64(struct buf *buf, uint64_t value)
{
	buf_add(buf, &value, sizeof(value));
}

const char *buf_text(struct buf *buf)
{
	char *end = buf_room(buf, 0);

	if (!end)
		return "";
	*end = '\0';
	return buf->data;
}

void buf_fini(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){ 0 };
}
