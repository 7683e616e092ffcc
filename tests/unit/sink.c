#include "tests/unit/unit.h"

#include "backend/spool/sink.h"
#include "loop.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#define FILE_BYTES (24 * MIB)

static void assert_file_begins(const char *path, const struct buf *want, size_t size)
{
	int fd = open(path, O_RDONLY);
	char *got = malloc(size + 1);

	assert_number(read(fd, got, size), ==, size);
	check(!size || !memcmp(got, want->data, size), "the first %zu bytes of the file are not those given", size);
	free(got);
	close(fd);
}

static struct chunk *random_chunk(void)
{
	struct chunk *chunk = chunk_new(LARGEST_CHUNK, false);

	for (size_t i = 0; i < chunk->capacity; i++)
		chunk->bytes[i] = (uint8_t)random_u64();
	return chunk;
}

static void limit_files(uint64_t bytes)
{
	struct rlimit limit;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &limit);
	limit.rlim_cur = bytes;
	assert_number(setrlimit(RLIMIT_FSIZE, &limit), ==, 0);
}

static void need_io_uring(void)
{
	struct error err;

	if (loops_start(ENGINE_IO_URING, 1, &err))
		cr_skip_test("io_uring is not available");
}

/* Mostly placed so that it need not be copied. Runs of small ones use up a write's parts before its bytes. */
static void add_random(struct sink *sink, struct chunk *source, size_t largest, struct buf *want)
{
	size_t size = random_below(largest), place = random_below(8) ? sink->size : random_u64();
	const uint8_t *bytes = source->bytes + random_below(64) * SINK_BLOCK + place % SINK_BLOCK;
	struct stream stream = { 0 };

	stream_share(&stream, source, bytes, size);
	buf_add(want, bytes, size);
	sink_take(sink, &stream);
	stream_free(&stream);
}

/* Writes more than FILE_BYTES to a file that can take `limit`. */
static void write_and_compare(uint64_t limit)
{
	const size_t largest[] = { 8 * KIB, 2 * SMALLEST_DIRECT, MIB };
	const char *path = scratch_file("out", "", 0);
	struct chunk *source = random_chunk();
	int fd = open(path, O_WRONLY);
	struct sink sink;
	SCOPED_BUF(want);

	sink_init(&sink, fd);
	while (want.size <= FILE_BYTES) {
		size_t most = random_of(largest);
		bool tail = !random_below(3);

		for (uint64_t left = random_below(most == MIB ? 12 : 80); left; left--)
			add_random(&sink, source, most, &want);
		sink_flush(&sink, tail);
		if (tail && !sink.error)
			assert_file_begins(path, &want, want.size);
	}
	sink_fini(&sink);
	assert_number(sink.size, ==, want.size);
	assert_number(sink.error, ==, limit < want.size ? -EFBIG : 0);
	assert_hex(sink.failed_at, limit);
	assert_file_begins(path, &want, min_u64(limit, want.size));
	check(!chunk_is_shared(source), "a write still holds the chunk");
	chunk_put(source);
	close(fd);
}

static void write_whole_and_cut(void)
{
	write_and_compare(UINT64_MAX);
	for (int i = 0; i < 3; i++) {
		uint64_t limit = (1 + random_below(FILE_BYTES / SINK_BLOCK)) * SINK_BLOCK;

		limit_files(limit);
		write_and_compare(limit);
	}
}

UnitTest(sink, plain_calls_write_every_byte_up_to_a_fault)
{
	write_whole_and_cut();
}

UnitTest(sink, io_uring_writes_every_byte_up_to_a_fault)
{
	need_io_uring();
	write_whole_and_cut();
}

UnitTest(sink, a_short_write_goes_on_once_there_is_room)
{
	const char *path;
	struct chunk *source;
	struct io_uring_cqe *cqe;
	struct sink sink;
	SCOPED_BUF(want);

	need_io_uring();
	path = scratch_file("out", "", 0);
	source = random_chunk();
	limit_files(700 * KIB);
	sink_init(&sink, open(path, O_WRONLY));
	while (!sink.writes[0].busy)
		add_random(&sink, source, 2 * SMALLEST_DIRECT, &want);
	assert_number(io_uring_wait_cqe(&sink.ring, &cqe), ==, 0);
	assert_number(cqe->res, ==, 700 * KIB);
	limit_files(FILE_BYTES);
	sink_fini(&sink);
	assert_number(sink.error, ==, 0);
	assert_file_begins(path, &want, want.size);
	chunk_put(source);
	close(sink.fd);
}

UnitTest(sink, a_ring_that_stops_working_fails_the_writes_under_way)
{
	int other = open("/dev/null", O_RDONLY);
	struct chunk *source;
	struct sink sink;
	SCOPED_BUF(want);

	need_io_uring();
	source = random_chunk();
	sink_init(&sink, open(scratch_file("out", "", 0), O_WRONLY));
	/* From now on the kernel refuses every call on the ring. */
	assert_number(dup2(other, sink.ring.ring_fd), ==, sink.ring.ring_fd);
	while (want.size < FILE_BYTES)
		add_random(&sink, source, MIB, &want);
	sink_fini(&sink);
	assert_number(sink.error, ==, -EOPNOTSUPP);
	assert_number(sink.failed_at, ==, 0);
	assert_number(sink.size, ==, want.size);
	check(!chunk_is_shared(source), "a write still holds the chunk");
	chunk_put(source);
	close(sink.fd);
	close(other);
}
