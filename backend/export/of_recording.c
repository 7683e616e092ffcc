/*
 * A recording's seekable files. Its perf.data in the file format, whole or for one lane, is made as it is read:
 * the index knows the size, and nothing larger than a window is kept.
 */
#include "backend/export/writer.h"
#include "backend/output/blob.h"
#include "backend/recording/scanner.h"

/* The kernel's read-ahead asks a little out of order. */
#define WINDOW_BYTES (2 * MIB)
#define CHECKPOINT_BYTES (4 * MIB)

struct checkpoint {
	uint64_t made, at;
};

struct exporter {
	struct blob_source source;
	const struct recording *recording;
	int lane;
	pthread_mutex_t lock;
	uint64_t data_offset, data_size, aux_count;
	struct scanner scanner;
	struct section payload; /* still to copy */
	struct buf window;
	uint64_t made; /* the data's offset at the window's end */
	VEC(struct checkpoint) checkpoints;
	VEC(uint64_t) aux_offsets;
};

static int read_file(struct blob_source *source, uint64_t offset, void *bytes, size_t size)
{
	return recording_read(CONTAINER_OF(source, struct exporter, source)->recording, offset, bytes, size);
}

static void export_free(struct blob_source *source)
{
	struct exporter *export = CONTAINER_OF(source, struct exporter, source);

	scanner_fini(&export->scanner);
	buf_fini(&export->window);
	vec_fini(&export->checkpoints);
	vec_fini(&export->aux_offsets);
	free(export);
}

static int copy_payload(struct exporter *export)
{
	size_t size = min_u64(export->payload.size, STRETCH_BYTES);
	char *room = buf_room(&export->window, size);

	if (!room || recording_read(export->recording, export->payload.offset, room, size))
		return room ? -EIO : -ENOMEM;
	export->window.size += size;
	export->made += size;
	export->payload = (struct section){ export->payload.offset + size, export->payload.size - size };
	return 0;
}

static int copy_stretch(struct exporter *export)
{
	uint64_t last = export->checkpoints.count ? vec_last(&export->checkpoints)->made : 0;
	struct stretch stretch;
	struct stamp stamp;
	struct error err;

	if (!recording_layout(export->recording).is_compressed && export->made > last + CHECKPOINT_BYTES &&
	    !vec_push(&export->checkpoints, (struct checkpoint){ export->made, export->scanner.at }))
		return -ENOMEM;
	if (scanner_next(&export->scanner, STRETCH_BYTES / 4, &stretch, &err) <= 0)
		return -EIO;
	record_each(record, stretch.chunk->bytes, stretch.size) {
		struct perf_event_header header = record_header(record);

		if (!lane_holds(export->lane, record_owner(export->recording, record, &stamp)))
			continue;
		if (header.type == RECORD_AUXTRACE) {
			export->payload = stretch.payload;
			if (!export->aux_offsets.count || export->made > *vec_last(&export->aux_offsets))
				export->window.failed |= !vec_push(&export->aux_offsets, export->made);
		}
		buf_add(&export->window, record, header.size);
		export->made += header.size;
	}
	chunk_put(stretch.chunk);
	return export->window.failed ? -ENOMEM : 0;
}

/* Goes to the last checkpoint at or before the offset, unless going on from here is as good. */
static void seek_near(struct exporter *export, uint64_t offset)
{
	struct checkpoint best = { 0, recording_layout(export->recording).data_offset };

	vec_each(checkpoint, &export->checkpoints)
		best = checkpoint->made <= offset ? *checkpoint : best;
	if (offset >= export->made - export->window.size && best.made <= export->made && !export->window.failed)
		return;
	scanner_fini(&export->scanner);
	buf_fini(&export->window);
	export->scanner = (struct scanner){ .recording = export->recording, .at = best.at };
	export->payload.size = 0;
	export->made = best.made;
}

/* Makes the data up to `end`, and keeps it from `start`. */
static int make_data(struct exporter *export, uint64_t start, uint64_t end)
{
	int result = 0;

	seek_near(export, start);
	while (!result && export->made < end) {
		size_t keep = max_u64(WINDOW_BYTES, export->made - min_u64(export->made, start));

		if (export->window.size > 2 * keep) {
			memmove(export->window.data, export->window.data + export->window.size - keep, keep);
			export->window.size = keep;
		}
		result = export->payload.size ? copy_payload(export) : copy_stretch(export);
	}
	return result;
}

static int read_aux_index(struct exporter *export, uint64_t offset, void *bytes, size_t size)
{
	int result = export->aux_offsets.count < export->aux_count
			     ? make_data(export, export->data_size, export->data_size)
			     : 0;

	if (!result && export->aux_offsets.count != export->aux_count)
		result = -EIO;
	for (size_t i = 0; !result && i < size; i++) {
		struct section entry = { export->data_offset + export->aux_offsets.items[(offset + i) / sizeof(entry)],
					 sizeof(struct auxtrace_record) };

		((uint8_t *)bytes)[i] = ((const uint8_t *)&entry)[(offset + i) % sizeof(entry)];
	}
	return result;
}

/* The source is the data, and after it the entries of the AUX index. No read spans both. */
static int read_made(struct blob_source *source, uint64_t offset, void *bytes, size_t size)
{
	struct exporter *export = CONTAINER_OF(source, struct exporter, source);
	int result;

	GUARD(&export->lock);
	if (offset >= export->data_size)
		return read_aux_index(export, offset - export->data_size, bytes, size);
	result = make_data(export, offset, offset + size);
	if (!result)
		memcpy(bytes, export->window.data + export->window.size - (export->made - offset), size);
	return result;
}

static struct exporter *export_new(const struct recording *recording, int lane, struct blob **blob)
{
	struct exporter *export = (*blob = blob_new()) ? malloc(sizeof(*export)) : NULL;

	if (!export)
		return NULL;
	*export = (struct exporter){ { read_file, export_free },
				     recording,
				     lane,
				     PTHREAD_MUTEX_INITIALIZER,
				     .scanner = { .recording = recording,
						  .at = recording_layout(recording).data_offset } };
	blob_set_source(*blob, &export->source);
	return export;
}

/* Sets `out`, which borrows its bytes from the recording or from `swapped`. False if the feature is left out. */
static bool take_feature(const struct recording *recording, int feature, struct buf *swapped, struct buf *out)
{
	if (!recording_feature(recording, feature) || feature == FEATURE_COMPRESSED || feature == FEATURE_AUX_INDEX)
		return false;
	/* Tracing data says its own byte order. */
	if (!recording_layout(recording).is_swapped || feature == FEATURE_TRACING_DATA)
		*out = *recording_feature(recording, feature);
	else if (recording_swap_feature(recording, feature, swapped))
		*out = *swapped;
	else
		return false;
	return true;
}

static void add_features(struct exporter *export, struct file_header *header, struct blob *blob)
{
	const struct recording *recording = export->recording;
	struct buf features[FEATURE_COUNT] = { 0 }, swapped[FEATURE_COUNT] = { 0 };
	uint64_t entries = export->aux_count * sizeof(struct section);
	SCOPED_BUF(descriptions);
	SCOPED_BUF(count);
	SCOPED_BUF(all);

	for (int feature = 1; feature < FEATURE_COUNT; feature++)
		header->features[0] |= (uint64_t)take_feature(recording, feature, &swapped[feature], &features[feature])
				       << feature;
	feature_write(recording_capture(recording), FEATURE_EVENT_DESC, &descriptions);
	buf_u64(&count, export->aux_count);
	features[FEATURE_EVENT_DESC] = descriptions;
	features[FEATURE_AUX_INDEX] = count;
	header->features[0] |= 1 << FEATURE_EVENT_DESC | (uint64_t)(entries > 0) << FEATURE_AUX_INDEX;
	features_assemble(features, header->features[0], blob_size(blob), entries, &all);
	for (int feature = 0; feature < FEATURE_COUNT; feature++)
		buf_fini(&swapped[feature]);
	blob_add_buf(blob, &all);
	blob_add_sourced(blob, export->data_size, entries);
}

/* The copy is a well-formed file, so it has to say that its source was not. */
static void add_cut(struct capture *capture, struct blob *blob)
{
	gap_list gaps = { 0 };
	SCOPED_BUF(notes);

	/* No lane has this number, so these are the gaps that belong to none. */
	notes.failed = capture_gaps(capture, INT32_MAX, &gaps) < 0;
	vec_each(gap, &gaps)
		if (gap->cause == GAP_CUT_SHORT)
			gap_write_note(gap, &notes);
	if (notes.size || notes.failed)
		blob_add_buf(blob, &notes);
	vec_fini(&gaps);
}

int export_recording(const struct recording *recording, int lane, struct blob **finished)
{
	struct blob *blob;
	struct exporter *export = export_new(recording, lane, &blob);
	struct lane_extent extent = recording_extent(recording, lane);
	struct file_header header;
	uint8_t *header_bytes;

	if (export && lane == ALL_CPUS && recording_layout(recording).is_whole_file) {
		blob_add_sourced(blob, 0, recording_layout(recording).file_bytes);
		return blob_finish(blob, 0, finished);
	}
	header_bytes = export ? file_begin(recording_capture(recording), &header, blob) : NULL;
	if (!header_bytes)
		return blob_finish(blob, -ENOMEM, finished);
	add_cut(recording_capture(recording), blob);
	export->source.read = read_made;
	export->data_offset = blob_size(blob);
	export->data_size = extent.data_bytes;
	export->aux_count = extent.aux_records;
	blob_add_sourced(blob, 0, export->data_size);
	header.data.size = blob_size(blob) - header.data.offset;
	add_features(export, &header, blob);
	memcpy(header_bytes, &header, sizeof(header));
	return blob_finish(blob, 0, finished);
}

int export_recorded_trace(const struct recording *recording, int cpu, struct blob **finished)
{
	const struct lane *lane = capture_lane(recording_capture(recording), cpu);
	struct blob *blob;

	if (!export_new(recording, cpu, &blob))
		return blob_finish(blob, -ENOMEM, finished);
	if (lane)
		vec_each(segment, &lane->backlogs[BACKLOG_TRACE].segments)
			blob_add_sourced(blob, segment->file_offset, segment->size);
	return blob_finish(blob, 0, finished);
}
