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

/* Tables hold millions of numbers, and printf would be most of their cost. */
void buf_decimal(struct buf *buf, uint64_t value)
{
	static const char pairs[] = "00010203040506070809101112131415161718192021222324252627282930313233343536373839"
				    "40414243444546474849505152535455565758596061626364656667686970717273747576777879"
				    "8081828384858687888990919293949596979899";
	char digits[40] = { 0 }, *first = digits + 20, *room = buf_room(buf, 20);

	for (; value >= 100; value /= 100)
		memcpy(first -= 2, pairs + value % 100 * 2, 2);
	memcpy(first -= 2, pairs + value * 2, 2);
	first += value < 10;
	if (room) {
		memcpy(room, first, 20);
		buf->size += (size_t)(digits + 20 - first);
	}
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
