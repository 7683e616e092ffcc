/* A cursor over a recording's records. Each has its own scanner, since compressed data can only be read in order. */
#include "backend/recording/internal.h"

#include "error_log.h"

struct playback {
	size_t block, scanner_count;
	bool owes_tick, gave_early;
	struct scanner scanners[]; /* one for each file */
};

static struct playback *playback_new(const struct recording *recording)
{
	size_t count = recording->parts.count + 1;
	struct playback *playback = calloc(1, sizeof(*playback) + count * sizeof(struct scanner));

	if (!playback)
		return NULL;
	playback->scanner_count = count;
	for (size_t i = 0; i < count; i++)
		playback->scanners[i] = (struct scanner){ .recording = recording,
							  .at = i ? part_end(recording, i - 1) : recording->data.offset,
							  .part = i };
	return playback;
}

void playback_free(struct playback *playback)
{
	for (size_t i = 0; i < playback->scanner_count; i++)
		scanner_fini(&playback->scanners[i]);
	free(playback);
}

static bool wants(const struct playback_reader *reader, const struct block *block)
{
	uint64_t lanes = block->informed | (reader->skips_samples ? 0 : block->sampled);

	return lanes & lane_bits(reader->cpu) || reader->capture->recording->compressed;
}

static int read_block(struct playback *playback, struct segment *segment)
{
	const struct recording *recording = playback->scanners[0].recording;
	const struct block *block = &recording->blocks.items[playback->block++];
	struct scanner *scanner = &playback->scanners[block->part];
	struct stretch stretch;
	struct error err;
	int result;

	if (!recording->compressed)
		scanner->at = block->offset;
	result = scanner_next(scanner, max_u64(block->end - block->offset, HEADER_BYTES), &stretch, &err);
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
		reader->playback = playback_new(recording);
		return reader->playback ? 1 : -ENOMEM;
	}
	if (recording->early && !playback->gave_early) {
		playback->gave_early = true;
		*segment = (struct segment){ .chunk = chunk_get(recording->early),
					     .data = recording->early->bytes,
					     .size = recording->early_bytes,
					     .cpu = ALL_CPUS,
					     .kind = SEGMENT_RECORDS };
		return 1;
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
