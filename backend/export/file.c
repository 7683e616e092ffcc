/* The file format: its start and its end, and a snapshot's as a blob that shares the capture's chunks. */
#include "backend/perfdata/file.h"

#include "backend/export/writer.h"
#include "backend/output/blob.h"

void features_assemble(const struct buf features[FEATURE_COUNT], uint64_t present, uint64_t at, uint64_t more_index,
		       struct buf *out)
{
	struct section sections[FEATURE_COUNT];
	SCOPED_BUF(contents);

	at += (uint64_t)__builtin_popcountll(present) * sizeof(struct section);
	for (int i = 1; i <= FEATURE_COUNT; i++) {
		int feature = (FEATURE_AUX_INDEX + i) % FEATURE_COUNT;

		sections[feature] = (struct section){ at + contents.size, features[feature].size };
		if (present >> feature & 1)
			buf_append(&contents, &features[feature]);
	}
	sections[FEATURE_AUX_INDEX].size += more_index;
	for (int feature = 0; feature < FEATURE_COUNT; feature++)
		if (present >> feature & 1)
			buf_add(out, &sections[feature], sizeof(sections[feature]));
	buf_append(out, &contents);
}

void file_start(struct capture *capture, const struct buf *aside, struct file_header *header, struct buf *out)
{
	const struct perf_event_header round = { RECORD_FINISHED_ROUND, 0, sizeof(round) };
	size_t count = capture_event_count(capture), attr_size = capture_attr_size(capture);
	SCOPED_BUF(attrs);

	*header = (struct file_header){ .size = sizeof(*header), .attr_size = attr_size + sizeof(struct section) };
	memcpy(header->magic, PERF_MAGIC, sizeof(header->magic));
	buf_fill(out, 0, sizeof(*header));
	/* perf refuses a file without events, which a capture of counters alone would be. */
	for (size_t i = 0; i < count + !count; i++) {
		union attr attr = count ? capture_event(capture, i)->attr : dummy_attr();
		struct section ids = { out->size, 0 };

		ids.size = count ? 8 * event_ids_write(capture, i, out) : 0;
		attr.pe.size = (uint32_t)attr_size;
		buf_add(&attrs, &attr, attr_size);
		buf_add(&attrs, &ids, sizeof(ids));
	}
	header->attrs = (struct section){ out->size, attrs.size };
	buf_append(out, &attrs);
	buf_append(out, aside);
	header->data.offset = out->size;
	/* Data of size 0 would mark the file as unfinished. */
	buf_add(out, &round, sizeof(round));
}

uint8_t *file_begin(struct capture *capture, struct file_header *header, struct blob *blob)
{
	SCOPED_BUF(start);

	file_start(capture, &(struct buf){ 0 }, header, &start);
	return start.failed ? NULL : blob_add(blob, start.data, start.size);
}

static int add_data(int cpu, struct body *body, struct blob *blob)
{
	struct cursor *cursor = cursor_open(body->capture, cpu, CURSOR_RETAINED, NULL);
	const struct declared_event *event;
	struct stream out = { 0 };
	struct segment segment;
	int result = -ENOMEM;

	if (cursor)
		cursor_tell_losses(cursor);
	for (size_t i = 0; (event = capture_event(body->capture, i)); i++)
		buf_append(&out.text, &event->trace_info);
	body->written = blob_size(blob) + out.text.size;
	while (cursor && (result = cursor_next(cursor, &segment)) > 0)
		body_add(body, &segment, &out);
	blob_take(blob, &out);
	stream_free(&out);
	cursor_close(cursor);
	return result;
}

static bool write_feature(const struct body *body, int feature, struct buf *out)
{
	if (feature == FEATURE_TRACING_DATA)
		return tracing_data_write(body->capture, capture_event_count(body->capture), out);
	if (feature == FEATURE_BUILD_ID) {
		build_ids_write(body->capture, !body->ids_later, out);
		return out->size;
	}
	if (feature == FEATURE_SAMPLE_TIMES) {
		buf_u64(out, body->first_sample_ns);
		buf_u64(out, body->last_sample_ns);
		return body->last_sample_ns;
	}
	if (feature != FEATURE_AUX_INDEX)
		return feature_write(body->capture, feature, out);
	buf_u64(out, body->aux_offsets.count);
	vec_each(offset, &body->aux_offsets)
		buf_add(out, &(struct section){ *offset, sizeof(struct auxtrace_record) }, sizeof(struct section));
	return capture_tracer(body->capture);
}

void file_end(const struct body *body, const struct buf *compression, struct file_header *header, struct buf *out)
{
	struct buf features[FEATURE_COUNT] = { 0 };

	header->features[0] = (uint64_t)(compression->size > 0) << FEATURE_COMPRESSED;
	buf_append(&features[FEATURE_COMPRESSED], compression);
	for (int feature = 0; feature < FEATURE_COUNT; feature++)
		header->features[0] |= (uint64_t)write_feature(body, feature, &features[feature]) << feature;
	features_assemble(features, header->features[0], header->data.offset + header->data.size, 0, out);
	for (int feature = 0; feature < FEATURE_COUNT; feature++) {
		out->failed |= features[feature].failed;
		buf_fini(&features[feature]);
	}
}

int export_file(struct capture *capture, int cpu, struct blob **finished)
{
	struct body body = { .capture = capture, .indexes = true, .ids_later = true };
	struct file_header header;
	uint8_t *header_bytes;
	struct blob *blob;
	SCOPED_BUF(end);
	int result;

	if (capture_recording(capture))
		return export_recording(capture_recording(capture), cpu, finished);
	blob = blob_new();
	header_bytes = blob ? file_begin(capture, &header, blob) : NULL;
	if (!header_bytes)
		return blob_finish(blob, -ENOMEM, finished);
	result = add_data(cpu, &body, blob);
	header.data.size = blob_size(blob) - header.data.offset;
	file_end(&body, &(struct buf){ 0 }, &header, &end);
	result = result < 0 ? result : build_ids_defer(capture, header.features[0], &end, blob);
	memcpy(header_bytes, &header, sizeof(header));
	body_fini(&body);
	return blob_finish(blob, result, finished);
}
