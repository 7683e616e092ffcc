/* A cursor over a recording's records. Each has its own scanner, since compressed data can only be read in order. */
#include "backend/recording/internal.h"

#include "error_log.h"

struct playback {
	struct scanner scanner;
	size_t block;
	bool owes_tick;
};

void playback_free(struct playback *playback)
{
	scanner_fini(&playback->scanner);
	free(playback);
}

static bool wants(const struct playback_reader *reader, const struct block *block)
{
	uint64_t lanes = reader->skips_samples ? 0 : reader->cpu < 0 ? UINT64_MAX : (uint64_t)1 << reader->cpu % 64;

	return block->has_others || block->sampled & lanes || reader->capture->recording->compressed;
}

static int read_block(struct playback *playback, struct segment *segment)
{
	const struct recording *recording = playback->scanner.recording;
	const struct block *block = &recording->blocks.items[playback->block++];
	uint64_t end = playback->block < recording->blocks.count ? block[1].offset
								 : recording->data.offset + recording->data.size;
	struct stretch stretch;
	struct error err;
	int result;

	if (!recording->compressed)
		playback->scanner.at = block->offset;
	result = scanner_next(&playback->scanner, max_u64(end - block->offset, HEADER_BYTES), &stretch, &err);
	if (result <= 0) {
		if (result != -ENOMEM && result != -EIO)
			error_format(&err, EIO, "the file has changed since it was mounted");
		error_log_add("the recording", NULL, &err);
		return error_result(&err);
	}
	*segment = (struct segment){ .chunk = stretch.chunk,
				     .data = stretch.chunk->bytes,
				     .size = (uint32_t)stretch.size,
				     .cpu = ALL_CPUS,
				     .kind = SEGMENT_RECORDS,
				     .seq = playback->block };
	playback->owes_tick = true;
	return 1;
}

int playback_next(struct playback_reader *reader, struct segment *segment)
{
	const struct recording *recording = reader->capture->recording;
	struct playback *playback = reader->playback;

	*segment = (struct segment){ .kind = SEGMENT_EVENTS, .cpu = ALL_CPUS, .count = recording->events.count };
	if (!playback) {
		playback = reader->playback = calloc(1, sizeof(*playback));
		if (playback)
			playback->scanner = (struct scanner){ .recording = recording, .at = recording->data.offset };
		return playback ? 1 : -ENOMEM;
	}
	while (playback->block < recording->blocks.count && !wants(reader, &recording->blocks.items[playback->block]))
		playback->block++;
	if (playback->owes_tick) {
		playback->owes_tick = false;
		segment->kind = SEGMENT_TICK;
		segment->time_ns = recording->blocks.items[playback->block - 1].horizon_ns;
		return 1;
	}
	return playback->block < recording->blocks.count ? read_block(playback, segment) : 0;
}
