#include "seeker.h"

#include "backend/base/map.h"

#define MARK_SPACING (64 * KIB)
#define MARK_BYTES 64
#define SKIP_BYTES (256 * KIB)
#define REACH_GROWTH 8
#define VECTORS 16

uint64_t seeker_made(const struct seeker *seeker)
{
	return seeker->position + (seeker->stream && !seeker->filling ? stream_pending(seeker->stream) : 0);
}

static bool is_behind(const struct seeker *seeker, uint64_t offset)
{
	return offset < seeker->position - seeker->passed.size;
}

size_t seeker_ready(const struct seeker *seeker, uint64_t offset)
{
	uint64_t made = seeker_made(seeker);

	return is_behind(seeker, offset) || offset > made ? 0 : made - offset;
}

int seeker_outlook(const struct seeker *seeker, uint64_t offset)
{
	if (is_behind(seeker, offset))
		return seeker->reopen ? 1 : SEEKER_GONE;
	return seeker->sized && offset + seeker_ready(seeker, offset) >= seeker->size ? 0 : seeker->end;
}

int seeker_peek(const struct seeker *seeker, uint64_t offset, size_t *size, struct iovec *vectors, int most)
{
	size_t left = *size = min_u64(*size, seeker_ready(seeker, offset)), rest;
	int count = 0;

	while (left && offset < seeker->position) {
		size_t at = offset % seeker->reach;
		size_t length = min_u64(left, min_u64(seeker->position - offset, seeker->reach - at));

		vectors[count++] = (struct iovec){ seeker->passed.data + at, length };
		offset += length;
		left -= length;
	}
	rest = left;
	if (left)
		count += stream_peek(seeker->stream, offset - seeker->position, &rest, vectors + count, most - count);
	*size -= left - rest;
	return count;
}

/* Adds the bytes at `position` to the ring. If it cannot grow to its reach, it stays as large as it is. */
static void keep(struct seeker *seeker, const char *bytes, size_t size)
{
	struct buf *ring = &seeker->passed;
	size_t growth = min_u64(size, seeker->reach - ring->size);

	if (growth && buf_room(ring, growth))
		ring->size += growth;
	else if (growth)
		seeker->reach = ring->size;
	for (size_t done = 0, length; seeker->reach && done < size; done += length) {
		size_t at = (seeker->position + done) % seeker->reach;

		length = min_u64(size - done, seeker->reach - at);
		memcpy(ring->data + at, bytes + done, length);
	}
	seeker->position += size;
}

void seeker_pass(struct seeker *seeker, uint64_t offset)
{
	offset = min_u64(offset, seeker_made(seeker));
	while (seeker->position < offset) {
		struct iovec vectors[VECTORS];
		size_t size = offset - seeker->position;
		int count = seeker->reach ? stream_peek(seeker->stream, 0, &size, vectors, VECTORS) : 0;

		for (int i = 0; i < count; i++)
			keep(seeker, vectors[i].iov_base, vectors[i].iov_len);
		seeker->position += count ? 0 : size;
		stream_consume(seeker->stream, size);
	}
}

void seeker_pass_ahead(struct seeker *seeker, uint64_t offset, size_t most)
{
	uint64_t end = min_u64(offset + min_u64(most, seeker->reach / 3), seeker_made(seeker));
	size_t growth = min_u64(end - min_u64(end, seeker->position), seeker->reach - seeker->passed.size);

	/* A ring that could not grow would overwrite them. */
	if (!growth || buf_room(&seeker->passed, growth))
		seeker_pass(seeker, end);
}

static void drop_stream(struct seeker *seeker, int end)
{
	stream_free(seeker->stream);
	seeker->stream = NULL;
	seeker->position = seeker->marks_met = seeker->passed.size = 0;
	seeker->passed.failed = false;
	seeker->end = end;
}

/* A reader that goes backwards, as tac does, costs a new stream for each reach, so the reach grows. */
static void start_again(struct seeker *seeker, uint64_t offset)
{
	if (offset > seeker->reach)
		seeker->reach = min_u64(seeker->reach * REACH_GROWTH, seeker->most_reach);
	drop_stream(seeker, -ENOMEM);
	seeker->stream = seeker->reopen(seeker);
	if (seeker->stream)
		seeker->end = 1;
}

static uint64_t hash_mark(const struct seeker *seeker, uint64_t offset)
{
	struct iovec vectors[VECTORS];
	char bytes[MARK_BYTES];
	size_t size = sizeof(bytes), done = 0;
	int count = seeker_peek(seeker, offset, &size, vectors, VECTORS);

	for (int i = 0; i < count; done += vectors[i++].iov_len)
		memcpy(bytes + done, vectors[i].iov_base, vectors[i].iov_len);
	return hash_bytes(bytes, done, 0);
}

/*
 * Frozen data always decodes alike, but its names come from files that may change or vanish meanwhile. That shifts all
 * later rows, so a few bytes here and there show it, at no cost to speak of. Returns 0 or -errno.
 */
static int check_marks(struct seeker *seeker)
{
	uint64_t made = seeker_made(seeker);

	for (uint64_t at; (at = seeker->marks_met * MARK_SPACING) + MARK_BYTES <= made; seeker->marks_met++) {
		uint64_t hash = hash_mark(seeker, at);

		if (seeker->marks_met == seeker->marks.count && !vec_push(&seeker->marks, hash))
			return -ENOMEM;
		if (seeker->marks.items[seeker->marks_met] != hash)
			return SEEKER_CHANGED;
	}
	if (!seeker->end && seeker->marks_met < seeker->marks.count)
		return SEEKER_CHANGED;
	return seeker->sized && (made > seeker->size || (!seeker->end && made < seeker->size)) ? SEEKER_CHANGED : 0;
}

static int fill_unlocked(struct seeker *seeker, size_t wanted)
{
	int result;

	if (!seeker->lock)
		return stream_fill(seeker->stream, wanted);
	seeker->filling = true;
	pthread_mutex_unlock(seeker->lock);
	result = stream_fill(seeker->stream, wanted);
	pthread_mutex_lock(seeker->lock);
	seeker->filling = false;
	return result;
}

int seeker_fill(struct seeker *seeker, uint64_t offset, size_t wanted)
{
	int result = seeker_outlook(seeker, offset);
	uint64_t made;

	if (result <= 0)
		return result;
	if (is_behind(seeker, offset))
		start_again(seeker, offset);
	if (seeker->end <= 0)
		return seeker->end;
	/* A stream's header may be pending before its first fill, and is then checked after it. */
	if (!seeker->reopen || seeker->marks_met * MARK_SPACING + MARK_BYTES > seeker_made(seeker))
		seeker_pass(seeker, offset);
	made = seeker_made(seeker);
	result = fill_unlocked(seeker, made < offset ? SKIP_BYTES : wanted - min_u64(wanted - 1, made - offset));
	if (result != -EAGAIN)
		seeker->end = result;
	if (seeker->reopen && seeker->end >= 0) {
		int error = check_marks(seeker);

		if (error)
			drop_stream(seeker, result = error);
	}
	if (!result || (result > 0 && !seeker->sized && seeker->stream->size)) {
		seeker->sized = true;
		seeker->size = result ? seeker->stream->size : seeker_made(seeker);
	}
	return result;
}

void seeker_fail(struct seeker *seeker, uint64_t offset, int error)
{
	if (is_behind(seeker, offset))
		drop_stream(seeker, error);
	seeker->end = error;
}

void seeker_fini(struct seeker *seeker)
{
	stream_free(seeker->stream);
	buf_fini(&seeker->passed);
	vec_fini(&seeker->marks);
}
