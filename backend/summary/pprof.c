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
/* The string table starts with these. Then come the mappings' build ids, and then the profile's names. */
enum { EMPTY, COUNT_UNIT, COUNT, SUBJECT, WEIGHT_UNIT, THREAD, DESCRIPTION, FIRST_BUILD_ID };

struct encoder {
	const struct profile *profile;
	struct map string_of; /* a name's index in the string table, by its offset */
};

static uint64_t string_of(const struct encoder *encoder, uint32_t offset)
{
	const struct map_slot *slot = map_find(&encoder->string_of, offset);

	return slot ? slot->number : EMPTY;
}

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

static void add_strings(struct encoder *encoder, bool empty, struct buf *out)
{
	const struct profile *profile = encoder->profile;
	uint64_t index = FIRST_BUILD_ID + profile->mappings.count;
	const char *const fixed[] = { "",
				      profile->count_unit,
				      "count",
				      profile->subject,
				      profile->scope.selection.weight == WEIGHT_INSTRUCTIONS ? "instructions"
											     : profile->weight_unit,
				      "thread" };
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
	vec_each(mapping, &profile->mappings) {
		buf_str(&text, mapping->build_id.size ? build_id_text(&mapping->build_id).text : "");
		add_message(out, STRING, &text);
	}
	for (size_t at = 1, size; at < profile->names.size; at += size + 1) {
		size = strlen(profile->names.data + at);
		add_bytes(out, STRING, profile->names.data + at, size);
		out->failed |= !map_set_number(&encoder->string_of, at, index++);
	}
}

/* pprof takes the first mapping for the program's own, but a program's first samples are in the dynamic linker. */
static size_t main_mapping(const struct profile *profile)
{
	for (size_t i = 0; i < profile->mappings.count; i++) {
		const char *path = profile_text(profile, profile->mappings.items[i].path);

		if (path[0] == '/' && path[1] != '/' && !strstr(path, ".so") && !strstr(path, ".ko"))
			return i;
	}
	return 0;
}

/*
 * Each mapping says that it has its functions, files, lines and inlined frames, or pprof would look for them in
 * whatever file now has that path. One more, without a file, holds the frames that lie in none.
 */
static void add_mappings(const struct encoder *encoder, struct buf *out)
{
	const struct profile *profile = encoder->profile;
	size_t first = main_mapping(profile);
	SCOPED_BUF(message);

	for (size_t turn = 0; turn <= profile->mappings.count; turn++) {
		size_t i = turn ? turn - (turn <= first) : first;

		add_number(&message, 1, i + 1);
		if (i < profile->mappings.count) {
			const struct profile_mapping *mapping = &profile->mappings.items[i];

			add_number(&message, 2, mapping->start);
			add_number(&message, 3, mapping->end);
			add_number(&message, 4, mapping->offset);
			add_number(&message, 5, string_of(encoder, mapping->path));
			add_number(&message, 6, FIRST_BUILD_ID + i);
		}
		for (unsigned field = 7; field <= 10; field++)
			add_number(&message, field, true);
		add_message(out, MAPPING, &message);
	}
}

/* Each frame is a function and a location, under its index plus one. pprof merges the functions that are equal. */
static void add_frames(const struct encoder *encoder, struct buf *out)
{
	const struct profile *profile = encoder->profile;
	const struct profile_frame *frames = profile->frames.items;
	SCOPED_BUF(message);

	for (uint32_t i = 0; i < profile->frames.count; i++) {
		add_number(&message, 1, i + 1);
		add_number(&message, 2, string_of(encoder, frames[i].name));
		add_number(&message, 4, string_of(encoder, frames[i].file));
		add_message(out, FUNCTION, &message);
		add_number(&message, 1, i + 1);
		add_number(&message, 2, frames[i].mapping ?: profile->mappings.count + 1);
		add_number(&message, 3, frames[i].address);
		add_pair(&message, 4, i + 1, frames[i].line);
		for (uint32_t outer = frames[i].outer; outer; outer = frames[outer].outer)
			add_pair(&message, 4, outer + 1, frames[outer].line);
		add_message(out, LOCATION, &message);
	}
}

static uint64_t weight_of(const struct profile *profile, const struct profile_node *node)
{
	return profile->scope.selection.weight == WEIGHT_INSTRUCTIONS ? node->instructions : node->weight;
}

/* The thread's name is a label rather than a frame. */
static void add_sample(const struct encoder *encoder, const struct profile_node *leaf, struct buf *out)
{
	const struct profile *profile = encoder->profile;
	const struct profile_node *node = leaf;
	SCOPED_BUF(sample);

	for (; node->parent; node = &profile->nodes.items[node->parent])
		add_number(&sample, 1, node->frame + 1);
	if (node == leaf)
		add_number(&sample, 1, node->frame + 1);
	add_number(&sample, 2, leaf->count);
	add_number(&sample, 2, weight_of(profile, leaf));
	add_pair(&sample, 3, THREAD, string_of(encoder, profile->frames.items[node->frame].name));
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
	struct encoder encoder = { .profile = profile };
	bool empty = true, weighed = false;
	SCOPED_BUF(plain);

	add_pair(&plain, SAMPLE_TYPE, COUNT_UNIT, COUNT);
	add_pair(&plain, SAMPLE_TYPE, SUBJECT, WEIGHT_UNIT);
	vec_each(node, &profile->nodes) {
		empty &= !node->count && !weight_of(profile, node);
		weighed |= weight_of(profile, node) && scope->selection.weight != WEIGHT_COUNT;
	}
	add_strings(&encoder, empty, &plain);
	vec_each(node, &profile->nodes)
		if (node->count || weight_of(profile, node))
			add_sample(&encoder, node, &plain);
	add_mappings(&encoder, &plain);
	add_frames(&encoder, &plain);
	map_fini(&encoder.string_of);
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
	static const struct profile_format format = { write_pprof, .addresses = true };

	(void)wake;
	return profile_open(scene, selection, &format);
}
