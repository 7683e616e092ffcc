/* profile.pb.gz: pprof's protocol buffer. It needs only two of the wire types, so it is written directly. */
#include "backend/summary/profile.h"
#include "summary.h"

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW (15 + 16)

enum {
	SAMPLE_TYPE = 1,
	SAMPLE,
	MAPPING,
	LOCATION,
	FUNCTION,
	STRING,
	TIME_NANOS = 9,
	DURATION_NANOS,
	COMMENT = 13,
	DEFAULT_SAMPLE_TYPE
};
/* The string table starts with these; then come each frame's name and file. */
enum { EMPTY, COUNT_UNIT, COUNT, SUBJECT, WEIGHT_UNIT, THREAD, DESCRIPTION, FIRST_FRAME };

static void add_varint(struct buf *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buf_char(out, (char)(value | 0x80));
	buf_char(out, (char)value);
}

static void add_number(struct buf *out, unsigned field, uint64_t value)
{
	add_varint(out, field << 3);
	add_varint(out, value);
}

static void add_bytes(struct buf *out, unsigned field, const char *bytes, size_t size)
{
	add_varint(out, field << 3 | 2);
	add_varint(out, size);
	buf_add(out, bytes, size);
}

/* Empties `message` for the next. */
static void add_message(struct buf *out, unsigned field, struct buf *message)
{
	add_bytes(out, field, message->data, message->size);
	out->failed |= message->failed;
	message->size = 0;
}

/* A message whose first two fields are numbers. */
static void add_pair(struct buf *out, unsigned field, uint64_t first, uint64_t second)
{
	SCOPED_BUF(pair);

	add_number(&pair, 1, first);
	add_number(&pair, 2, second);
	add_message(out, field, &pair);
}

static void add_strings(const struct profile *profile, bool empty, struct buf *out)
{
	const char *const fixed[] = {
		"", profile->count_unit, "count", profile->subject, profile->weight_unit, "thread"
	};
	SCOPED_BUF(text);

	for (size_t i = 0; i < COUNT_OF(fixed); i++) {
		buf_escaped(&text, fixed[i], strlen(fixed[i]), "");
		add_message(out, STRING, &text);
	}
	if (empty)
		buf_str(&text, scope_advice(&profile->scope));
	else
		scope_describe(&profile->scope, &text);
	add_message(out, STRING, &text);
	vec_each(frame, &profile->frames) {
		add_bytes(out, STRING, profile->names.data + frame->name, strlen(profile->names.data + frame->name));
		add_bytes(out, STRING, profile->names.data + frame->dso, strlen(profile->names.data + frame->dso));
	}
}

/* Each frame is a function and a location, under its index plus one. */
static void add_frames(const struct profile *profile, struct buf *out)
{
	SCOPED_BUF(message);

	/* One mapping, which says that the names are all there, or pprof would go looking for executables. */
	add_number(&message, 1, 1);
	add_number(&message, 7, true);
	add_message(out, MAPPING, &message);
	for (uint64_t i = 0; i < profile->frames.count; i++) {
		add_number(&message, 1, i + 1);
		add_number(&message, 2, FIRST_FRAME + 2 * i);
		add_number(&message, 4, FIRST_FRAME + 2 * i + 1);
		add_message(out, FUNCTION, &message);
		add_number(&message, 1, i + 1);
		add_number(&message, 2, 1);
		add_pair(&message, 4, i + 1, 0);
		add_message(out, LOCATION, &message);
	}
}

/* The thread's name is a label rather than a frame. */
static void add_sample(const struct profile *profile, const struct profile_node *leaf, struct buf *out)
{
	const struct profile_node *node = leaf;
	SCOPED_BUF(sample);

	for (; node->parent; node = &profile->nodes.items[node->parent])
		add_number(&sample, 1, node->frame + 1);
	if (node == leaf)
		add_number(&sample, 1, node->frame + 1);
	add_number(&sample, 2, leaf->count);
	add_number(&sample, 2, leaf->weight);
	add_pair(&sample, 3, THREAD, FIRST_FRAME + 2 * (uint64_t)node->frame);
	add_message(out, SAMPLE, &sample);
}

static void add_gzip(const struct buf *plain, struct buf *out)
{
	z_stream stream = { .next_in = (const Bytef *)plain->data, .avail_in = (uInt)plain->size };

	if (plain->failed || plain->size > INT32_MAX ||
	    deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
		out->failed = true;
		return;
	}
	stream.avail_out = (uInt)deflateBound(&stream, plain->size);
	stream.next_out = (Bytef *)buf_room(out, stream.avail_out);
	out->failed |= !stream.next_out || deflate(&stream, Z_FINISH) != Z_STREAM_END;
	out->size += stream.total_out;
	deflateEnd(&stream);
}

static void write_pprof(const struct profile *profile, struct buf *out)
{
	const struct scope *scope = &profile->scope;
	bool empty = true, weighed = false;
	SCOPED_BUF(plain);

	add_pair(&plain, SAMPLE_TYPE, COUNT_UNIT, COUNT);
	add_pair(&plain, SAMPLE_TYPE, SUBJECT, WEIGHT_UNIT);
	vec_each(node, &profile->nodes) {
		if (node->count || node->weight)
			add_sample(profile, node, &plain);
		empty &= !node->count && !node->weight;
		weighed |= node->weight > 0;
	}
	add_frames(profile, &plain);
	add_strings(profile, empty, &plain);
	if (scope->first_ns <= scope->last_ns && !capture_recording(scope->capture))
		add_number(&plain, TIME_NANOS, scope->first_ns + (uint64_t)capture_realtime_offset_ns(scope->capture));
	if (scope->first_ns <= scope->last_ns)
		add_number(&plain, DURATION_NANOS, scope->last_ns - scope->first_ns);
	add_number(&plain, COMMENT, DESCRIPTION);
	add_number(&plain, DEFAULT_SAMPLE_TYPE, weighed ? SUBJECT : COUNT_UNIT);
	add_gzip(&plain, out);
}

struct stream *pprof_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	(void)wake;
	return profile_open(scene, selection, write_pprof);
}
