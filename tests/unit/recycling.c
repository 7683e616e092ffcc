/* What keeps a full backlog cheap: chunks that come back from readers, and wake-ups that wait for the reply. */
#include "tests/unit/captures.h"

#include "backend/capture/producer.h"
#include "backend/output/chunk.h"

#include <semaphore.h>

#define CHUNK_BYTES (64 * KIB)
#define CHUNKS_A_READ 12

/* Fills a chunk with a mark that is not 0. True if its memory was new, which the kernel hands out zeroed. */
static bool fill_chunk(struct backlog *backlog, uint8_t mark)
{
	size_t room;
	uint8_t *bytes = backlog_claim(backlog, CHUNK_BYTES, false, &room);
	bool fresh;

	check(bytes, "no room, though all has been read");
	fresh = !bytes[0];
	memset(bytes, mark, CHUNK_BYTES);
	backlog_commit(backlog, CHUNK_BYTES, 1, &(struct stats){ 0 });
	return fresh;
}

UnitTest(recycling, a_backlog_that_is_refilled_during_each_reply_needs_no_new_memory)
{
	struct capture *capture = capture_with_lanes(1, 16 * CHUNK_BYTES, 0);
	struct backlog *backlog = &capture_lane(capture, 0)->backlogs[BACKLOG_SAMPLES];
	struct cursor *cursor = cursor_open(capture, ALL_CPUS, CURSOR_ALL, NULL);
	struct segment reply[CHUNKS_A_READ] = { 0 };
	unsigned fresh = 0;

	for (uint8_t round = 1; round <= 50; round++) {
		for (int i = 0; i < CHUNKS_A_READ; i++)
			fresh += fill_chunk(backlog, round);
		for (int i = 0; i < CHUNKS_A_READ; i++) {
			if (round > 1)
				assert_number(reply[i].data[CHUNK_BYTES - 1], ==, round - 1);
			check(next_segment(cursor, &reply[i]), "a segment is missing");
		}
	}
	assert_number(fresh, <=, 2 * CHUNKS_A_READ);
	for (int i = 0; i < CHUNKS_A_READ; i++)
		segment_fini(&reply[i]);
	cursor_close(cursor);
	capture_put(capture);
}

/* Recycles `count` chunks, and gives how many of the next `count` are those. */
static size_t come_back(size_t count, bool freed_between)
{
	struct chunk *chunks[200];
	size_t old = 0;

	for (size_t i = 0; i < count; i++) {
		chunks[i] = chunk_new(CHUNK_BYTES, false);
		chunks[i]->bytes[0] = 1;
	}
	for (size_t i = 0; i < count; i++)
		chunk_recycle(chunks[i]);
	if (freed_between)
		chunk_free_recycled();
	for (size_t i = 0; i < count; i++) {
		chunks[i] = chunk_new(CHUNK_BYTES, false);
		old += chunks[i]->bytes[0];
	}
	for (size_t i = 0; i < count; i++)
		chunk_put(chunks[i]);
	return old;
}

UnitTest(recycling, at_most_8_mib_are_kept_and_they_can_be_freed)
{
	assert_number(come_back(200, false) * CHUNK_BYTES, ==, 8 * MIB);
	assert_number(come_back(10, true), ==, 0);
}

static sem_t ran;

static void note_run(struct job *job)
{
	(void)job;
	sem_post(&ran);
}

UnitTest(recycling, a_wakeup_that_was_held_back_is_not_lost)
{
	struct job job = { .run = note_run, .patient = true };

	sem_init(&ran, 0, 0);
	for (int i = 0; i < 200; i++) {
		{
			HOLDING_WAKEUPS();
			{
				HOLDING_WAKEUPS();
				job_post(&job);
			}
		}
		check(!sem_timedwait(&ran, &(struct timespec){ .tv_sec = time(NULL) + 20 }), "the job never ran");
	}
	job_cancel(&job);
}
