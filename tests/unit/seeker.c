/* Reading a seeker while its stream is being filled, judged by a pattern that every offset has its own byte of. */
#include "tests/unit/captures.h"

#include "seeker.h"

#define REACH (48 * KIB)
#define TOTAL (8 * MIB)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct seeker seeker;
static uint64_t made, next, read_meanwhile;

/* Reads a little of what is ready, after stepping back by up to the two thirds of the reach that are promised. */
static size_t read_some(void)
{
	uint64_t offset = next - random_below(min_u64(next, REACH * 2 / 3) + 1), before = next;
	size_t size = next - offset + random_below(4 * KIB);
	struct iovec vectors[8];
	int count = seeker_peek(&seeker, offset, &size, vectors, COUNT_OF(vectors));

	for (int i = 0; i < count; offset += vectors[i++].iov_len)
		assert_pattern(vectors[i].iov_base, offset, vectors[i].iov_len);
	assert_number(offset, >=, before);
	seeker_pass(&seeker, next = offset);
	return next - before;
}

/* Until it returns, its text is wrong, as a half-written row is. */
static int fill(struct stream *stream, size_t wanted)
{
	size_t size = min_u64(1 + random_below(wanted), TOTAL - made);
	uint8_t *room = (uint8_t *)buf_room(&stream->text, size + 1);

	memset(room, 0, size);
	stream->text.size += size;
	check(!pthread_mutex_trylock(&lock), "the lock is held while the stream is filled");
	read_meanwhile += read_some();
	pthread_mutex_unlock(&lock);
	pattern_fill(room, made, size);
	made += size;
	return made < TOTAL;
}

UnitTest(seeker, bytes_that_were_passed_ahead_can_be_read_while_the_stream_is_filled)
{
	struct stream stream = { .fill = fill };

	seeker = (struct seeker){ &stream, .reach = REACH, .end = 1, .lock = &lock };
	GUARD(&lock);
	while (next < TOTAL) {
		if (seeker_ready(&seeker, next) < REACH)
			seeker_fill(&seeker, next, 1 + random_below(2 * REACH));
		seeker_pass_ahead(&seeker, next, random_below(REACH));
		read_some();
	}
	assert_number(read_meanwhile, >, TOTAL / 100);
	assert_number(seeker_outlook(&seeker, next), ==, 0);
	seeker_fini(&seeker);
}
