/* A snapshot's perf.data: the file format, as a blob that shares the capture's chunks. */
#include "backend/perfdata/file.h"

#include "backend/perfdata/writer.h"
#include "backend/scene/scene.h"
#include "backend/views/blob.h"

void features_assemble(const struct buf features[FEATURE_BITS], const uint64_t present[FEATURE_BITS / 64], uint64_t at,
		       struct buf *out)
{
	for (int i = 0; i < FEATURE_BITS / 64; i++)
		at += (uint64_t)__builtin_popcountll(present[i]) * sizeof(struct section);
	for (int feature = 0; feature < FEATURE_BITS; feature++) {
		if (present[feature / 64] >> feature % 64 & 1) {
			buf_add(out, &(struct section){ at, features[feature].size }, sizeof(struct section));
			at += features[feature].size;
		}
	}
	for (int feature = 0; feature < FEATURE_BITS; feature++)
		if (present[feature / 64] >> feature % 64 & 1)
			buf_append(out, &features[feature]);
}

static void add_attrs(struct capture *capture, struct file_header *header, struct buf *out)
{
	size_t count = capture_event_count(capture), attr_size = capture_attr_size(capture);
	const union attr nothing = dummy_attr();

	/* perf refuses a file without events, which a capture of counters alone would be. */
	for (size_t i = 0; i < count + !count; i++)
		buf_u64(out, i + 1);
	header->attr_size = attr_size + sizeof(struct section);
	header->attrs = (struct section){ sizeof(*header) + out->size, (count + !count) * header->attr_size };
	for (size_t i = 0; i < count + !count; i++) {
		union attr attr = count ? capture_event(capture, i)->attr : nothing;

		attr.pe.size = (uint32_t)attr_size;
		buf_add(out, &attr, attr_size);
		buf_add(out, &(struct section){ sizeof(*header) + 8 * i, 8 }, sizeof(struct section));
	}
}

static int add_data(struct scene *scene, int cpu, struct body *body, struct blob *blob)
{
	const struct perf_event_header begin = { RECORD_FINISHED_ROUND, 0, sizeof(begin) };
	struct cursor *cursor = scene_cursor(scene, cpu, CURSOR_RETAINED, NULL);
	const struct declared_event *event;
	struct stream out = { 0 };
	struct segment segment;
	int result = -ENOMEM;

	for (size_t i = 0; (event = capture_event(body->capture, i)); i++)
		buf_append(&out.text, &event->trace_info);
	/* Data of size 0 would mark the file as unfinished. */
	if (!capture_event_count(body->capture))
		buf_add(&out.text, &begin, sizeof(begin));
	body->written = out.text.size;
	while (cursor && (result = cursor_next(cursor, &segment)) > 0)
		body_add(body, &segment, &out);
	blob_take(blob, &out);
	stream_free(&out);
	cursor_close(cursor);
	return result;
}

static bool write_feature(const struct body *body, const struct file_header *header, int feature, struct buf *out)
{
	if (feature == FEATURE_TRACING_DATA)
		return tracing_data_write(body->capture, capture_event_count(body->capture), out);
	if (feature == FEATURE_BUILD_ID) {
		build_ids_write(body->capture, out);
		return out->size;
	}
	if (feature != FEATURE_AUX_INDEX)
		return feature_write(body->capture, feature, out);
	buf_u64(out, body->aux_offsets.count);
	vec_each(offset, &body->aux_offsets)
		buf_add(out, &(struct section){ header->data.offset + *offset, sizeof(struct auxtrace_record) },
			sizeof(struct section));
	return body->capture->tracer;
}

static void add_features(const struct body *body, struct file_header *header, struct blob *blob)
{
	struct buf features[FEATURE_BITS] = { 0 };
	SCOPED_BUF(all);

	for (int feature = 0; feature < FEATURE_COUNT; feature++)
		header->features[0] |= (uint64_t)write_feature(body, header, feature, &features[feature]) << feature;
	features_assemble(features, header->features, blob->size, &all);
	blob_add(blob, all.data, all.size);
	blob->failed |= all.failed;
	for (int feature = 0; feature < FEATURE_COUNT; feature++)
		buf_fini(&features[feature]);
}

int perf_data_blob(struct scene *scene, int cpu, struct blob **finished)
{
	struct file_header header = { .size = sizeof(header) };
	struct body body = { .capture = scene->capture, .indexes = true };
	struct blob *blob = blob_new();
	uint8_t *header_bytes = blob ? blob_add(blob, &header, sizeof(header)) : NULL;
	SCOPED_BUF(attrs);
	int result;

	if (!header_bytes)
		return blob_finish(blob, -ENOMEM, finished);
	memcpy(header.magic, PERF_MAGIC, sizeof(header.magic));
	add_attrs(scene->capture, &header, &attrs);
	blob_add(blob, attrs.data, attrs.size);
	header.data.offset = blob->size;
	result = attrs.failed ? -ENOMEM : add_data(scene, cpu, &body, blob);
	header.data.size = blob->size - header.data.offset;
	add_features(&body, &header, blob);
	memcpy(header_bytes, &header, sizeof(header));
	body_fini(&body);
	return blob_finish(blob, result, finished);
}
