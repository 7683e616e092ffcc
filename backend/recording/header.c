/* Where a file keeps its events and features, and the records by which a pipe says the same. */
#include "backend/recording/internal.h"

#include <stdio.h>

#define PIPE_HEADER_BYTES 16
#define OLD_HEADER_BYTES offsetof(struct file_header, features)
#define EVENT_TYPE_BYTES 72
/* perf pads each string of a feature to 64 bytes, so a whole file ends in some zeros too. */
#define USUAL_FEATURE_ZEROS 256

static bool in_file(const struct recording *recording, struct section section)
{
	return section.offset <= recording->size && section.size <= recording->size - section.offset;
}

static int load(const struct recording *recording, struct section section, const char *what, struct buf *out,
		struct error *err)
{
	if (!in_file(recording, section) || section.size > MAX_FEATURE_BYTES)
		return error_in_file(err, section.offset, "%s, of %llu bytes, is larger than the file or than 256M",
				     what, (unsigned long long)section.size);
	if (!buf_room(out, section.size))
		return error_oom(err);
	if (recording_read(recording, section.offset, out->data + out->size, section.size))
		return error_in_file(err, section.offset, "%s cannot be read", what);
	out->size += section.size;
	return 0;
}

static int feature_load(struct recording *recording, int feature, struct section section, struct error *err)
{
	buf_fini(&recording->features[feature]);
	recording->present[feature / 64] |= (uint64_t)1 << feature % 64;
	return load(recording, section, "a feature", &recording->features[feature], err);
}

struct recorded_event *recorded_event_by_id(const struct recording *recording, uint64_t id)
{
	uint64_t index = capture_event_index(recording->capture, id);

	return index < recording->events.count ? &recording->events.items[index] : NULL;
}

const struct recorded_event *recorded_event_of(const struct recording *recording, const uint8_t *record)
{
	uint64_t id = 0;

	if (recording->events.count > 1)
		record_event_id(&recording->events.items[0].attr.pe, record, &id);
	return recorded_event_by_id(recording, id);
}

static int add_event(struct recording *recording, const uint8_t *attr, size_t attr_size, const uint8_t *ids,
		     size_t count, uint64_t offset, struct error *err)
{
	struct recorded_event *event;

	if (recording->events.count == MAX_RECORDED_EVENTS ||
	    recording->capture->event_ids.count + count > MAX_RECORDED_IDS)
		return error_in_file(err, offset, "there are more than %d events or %zu ids", MAX_RECORDED_EVENTS,
				     MAX_RECORDED_IDS);
	if (!vec_push(&recording->events, (struct recorded_event){ 0 }))
		return error_oom(err);
	event = vec_last(&recording->events);
	memcpy(&event->attr, attr, min_u64(attr_size, sizeof(event->attr)));
	if (recording->swapped)
		attr_swap(&event->attr);
	event->attr.pe.size = PERF_ATTR_SIZE_VER7 + (event->attr.words[ATTR_CONFIG3_WORD] ? 8 : 0);
	for (size_t i = 0; i < count; i++) {
		uint64_t id = recorded_u64(recording, ids + 8 * i);

		/* Our streams give each id twice. */
		if (i && id == *vec_last(&event->ids))
			continue;
		if (!vec_push(&event->ids, id) ||
		    !map_set_number(&recording->capture->event_ids, id, recording->events.count - 1))
			return error_oom(err);
	}
	return 0;
}

static struct section section_at(const struct recording *recording, const void *bytes)
{
	return (struct section){ recorded_u64(recording, bytes), recorded_u64(recording, (const char *)bytes + 8) };
}

static int read_events(struct recording *recording, struct section attrs, uint64_t entry_size, struct error *err)
{
	SCOPED_BUF(entries);
	SCOPED_BUF(ids);
	int result;

	if (entry_size < PERF_ATTR_SIZE_VER0 + sizeof(struct section) || attrs.size < entry_size)
		return error_in_file(err, offsetof(struct file_header, attr_size),
				     "the header gives no event of a usable size");
	result = load(recording, attrs, "the list of events", &entries, err);
	for (uint64_t at = 0; !result && entry_size <= entries.size - at; at += entry_size) {
		const uint8_t *entry = (const uint8_t *)entries.data + at;
		size_t attr_size = entry_size - sizeof(struct section);

		ids.size = 0;
		result = load(recording, section_at(recording, entry + attr_size), "an event's list of ids", &ids, err);
		if (!result)
			result = add_event(recording, entry, attr_size, (const uint8_t *)ids.data, ids.size / 8,
					   attrs.offset + at, err);
	}
	return result;
}

/* Before perf 3.12: a config, then the name of the events that have it. */
static void name_by_config(struct recording *recording, const uint8_t *entry, size_t size)
{
	vec_each(event, &recording->events)
		if (size > 8 && !event->name[0] && event->attr.pe.config == recorded_u64(recording, entry))
			snprintf(event->name, sizeof(event->name), "%.*s", (int)min_u64(size - 8, 64), entry + 8);
}

static void read_old_names(struct recording *recording, struct section section)
{
	struct error ignored;
	SCOPED_BUF(names);

	if (section.size <= MIB / 4 && !load(recording, section, "names", &names, &ignored))
		for (size_t at = 0; at + EVENT_TYPE_BYTES <= names.size; at += EVENT_TYPE_BYTES)
			name_by_config(recording, (const uint8_t *)names.data + at, EVENT_TYPE_BYTES);
}

static void read_feature_bits(const struct recording *recording, const struct file_header *header, uint64_t bits[4])
{
	for (int i = 0; i < 4; i++)
		bits[i] = recorded_u64(recording, &header->features[i]);
	/*
	 * It is an array of longs, and only the host name's bit, which perf always sets, shows that those had 32 bits.
	 */
	if (recording->swapped && !(bits[0] >> FEATURE_HOSTNAME & 1))
		for (int i = 0; i < 4; i++)
			bits[i] = bits[i] << 32 | bits[i] >> 32;
}

/* Those that a cut or a tail of zeros has taken are simply missing. */
static int read_features(struct recording *recording, const struct file_header *header, struct error *err)
{
	uint64_t bits[4], at = recording->data.offset + recording->data.size, total = 0;
	uint8_t entry[sizeof(struct section)];

	read_feature_bits(recording, header, bits);
	for (int feature = 0; feature < FEATURE_BITS; feature++) {
		struct section section;

		if (!(bits[feature / 64] >> feature % 64 & 1))
			continue;
		recording->cut |= at >= recording->zeros_from || recording_read(recording, at, entry, sizeof(entry));
		if (recording->cut)
			return 0;
		at += sizeof(entry);
		section = section_at(recording, entry);
		recording->cut |= !in_file(recording, section) ||
				  section.offset + section.size > recording->zeros_from + USUAL_FEATURE_ZEROS;
		if (recording->cut || (feature >= FEATURE_COUNT && feature != FEATURE_SIMPLEPERF_INFO) ||
		    feature == FEATURE_AUX_INDEX)
			continue;
		total += section.size;
		if (total > MAX_FEATURE_BYTES)
			return error_in_file(err, section.offset, "the features add up to more than 256M");
		if (feature_load(recording, feature, section, err))
			return error_result(err);
	}
	return 0;
}

/* A spool repeats its features before the data, in the pipe format, for when the file's end is missing. */
static int read_aside(struct recording *recording, struct section attrs, struct error *err)
{
	struct section data = recording->data;
	struct scanner scanner = { .recording = recording, .at = attrs.offset + attrs.size + PIPE_HEADER_BYTES };
	struct stretch stretch;
	uint64_t magic;
	int result;

	if (scanner.at > data.offset || recording_read(recording, attrs.offset + attrs.size, &magic, sizeof(magic)) ||
	    magic != load_u64(PERF_MAGIC))
		return 0;
	recording->data = (struct section){ scanner.at, data.offset - scanner.at };
	while ((result = scanner_next(&scanner, STRETCH_BYTES, &stretch, err)) > 0) {
		result = 0;
		record_each(record, stretch.chunk->bytes, stretch.size)
			result = result ? result
					: header_take_record(recording, record, stretch.offset, stretch.payload, err);
		chunk_put(stretch.chunk);
		if (result)
			break;
	}
	scanner_fini(&scanner);
	recording->data = data;
	return result;
}

static int read_file_header(struct recording *recording, uint64_t size, struct error *err)
{
	struct file_header header = { 0 };
	struct section *data = &recording->data;

	if (size < OLD_HEADER_BYTES || recording_read(recording, 0, &header, min_u64(size, sizeof(header))))
		return error_in_file(err, 8, "the header, of size %llu, is too short or cut off",
				     (unsigned long long)size);
	if (read_events(recording, section_at(recording, &header.attrs), recorded_u64(recording, &header.attr_size),
			err))
		return error_result(err);
	read_old_names(recording, section_at(recording, &header.event_types));
	*data = section_at(recording, &header.data);
	if (data->offset > recording->size)
		return error_in_file(err, data->offset, "the file ends before its data, which should be");
	recording->unfinished = !data->size;
	recording->cut = !data->size || !in_file(recording, *data);
	if (recording->cut)
		data->size = recording->size - data->offset;
	if (!recording->cut && read_features(recording, &header, err))
		return error_result(err);
	if (recording->cut && read_aside(recording, section_at(recording, &header.attrs), err))
		return error_result(err);
	if (has_feature(recording, FEATURE_DIRECTORY) && !recording->has_thread_files)
		return error_in_file(err, offsetof(struct file_header, features),
				     "this is only the head of a folder that perf record --threads wrote (mount the "
				     "folder, with its files data.N), by the flag");
	/* The perf.data that we make of a folder is one file. */
	recording->present[0] &= ~((uint64_t)1 << FEATURE_DIRECTORY);
	return 0;
}

static int find_zero_tail(struct recording *recording, struct error *err)
{
	uint8_t block[16 * KIB];
	size_t kept = 0;

	for (recording->zeros_from = recording->size; recording->zeros_from && !kept; recording->zeros_from += kept) {
		kept = min_u64(recording->zeros_from, sizeof(block));
		recording->zeros_from -= kept;
		if (recording_read(recording, recording->zeros_from, block, kept))
			return error_in_file(err, recording->zeros_from, "it cannot be read");
		if (!block[0] && !memcmp(block, block + 1, kept - 1))
			kept = 0;
		while (kept && !block[kept - 1])
			kept--;
	}
	return 0;
}

/* The program that unpacks a file which begins like this, or NULL. */
static const char *packer_of(const uint8_t *start)
{
	static const struct {
		const char *magic, *program;
	} packers[] = {
		{ "\x1f\x8b", "gzip" },
		{ "\x28\xb5\x2f\xfd", "zstd" },
		{ "\3757zXZ", "xz" },
		{ "BZh", "bzip2" },
	};

	for (size_t i = 0; i < COUNT_OF(packers); i++)
		if (!memcmp(start, packers[i].magic, strlen(packers[i].magic)))
			return packers[i].program;
	return NULL;
}

static bool is_tar(const struct recording *recording)
{
	char magic[5];

	return !recording_read(recording, 257, magic, sizeof(magic)) && !memcmp(magic, "ustar", sizeof(magic));
}

int header_read(struct recording *recording, struct error *err)
{
	uint8_t start[PIPE_HEADER_BYTES];
	uint64_t size, magic = load_u64(PERF_MAGIC);

	if (recording_read(recording, 0, start, sizeof(start)))
		return error_in_file(err, recording->size, "it is too short for a perf.data header, ending");
	if (packer_of(start))
		return error_set(err, EINVAL, "it is compressed; unpack it with %s -d first", packer_of(start));
	recording->swapped = load_u64(start) == __builtin_bswap64(magic);
	if (recorded_u64(recording, start) != magic && is_tar(recording))
		return error_set(err, EINVAL, "it is a tar archive; unpack it with tar -x, and mount the folder");
	if (recorded_u64(recording, start) != magic)
		return error_in_file(err, 0, "it is no perf.data from perf 3.2 or later: PERFILE2 is not");
	if (find_zero_tail(recording, err))
		return error_result(err);
	size = recorded_u64(recording, start + 8);
	recording->piped = size == PIPE_HEADER_BYTES;
	if (!recording->piped)
		return read_file_header(recording, size, err);
	recording->data = (struct section){ size, recording->size - size };
	return 0;
}

static int take_attr(struct recording *recording, const uint8_t *body, size_t size, uint64_t offset, struct error *err)
{
	size_t attr_size = size >= PERF_ATTR_SIZE_VER0 ? recorded_u32(recording, body + 4) : 0;

	attr_size = attr_size ? attr_size : PERF_ATTR_SIZE_VER0;
	if (attr_size < PERF_ATTR_SIZE_VER0 || attr_size > size)
		return error_in_file(err, offset, "an event of %zu bytes does not fit its record", attr_size);
	return add_event(recording, body, attr_size, body + attr_size, (size - attr_size) / 8, offset, err);
}

static int take_feature(struct recording *recording, uint64_t feature, const void *bytes, size_t size,
			struct error *err)
{
	struct buf *kept = &recording->features[feature < FEATURE_COUNT ? feature : 0];

	if (!feature || feature >= FEATURE_COUNT || kept->size > MAX_FEATURE_BYTES)
		return 0;
	recording->present[0] |= (uint64_t)1 << feature;
	kept->size = feature == FEATURE_BUILD_ID ? kept->size : 0;
	buf_add(kept, bytes, size);
	return kept->failed ? error_oom(err) : 0;
}

int header_take_record(struct recording *recording, const uint8_t *record, uint64_t offset, struct section payload,
		       struct error *err)
{
	struct perf_event_header header = record_header(record);
	const uint8_t *body = record + HEADER_BYTES;
	size_t size = header.size - HEADER_BYTES;
	struct recorded_event *event;

	if (header.type == RECORD_ATTR)
		return take_attr(recording, body, size, offset, err);
	if (header.type == RECORD_TRACING_DATA && payload.size)
		return feature_load(recording, FEATURE_TRACING_DATA, payload, err);
	if (header.type == RECORD_FEATURE && size >= 8)
		return take_feature(recording, recorded_u64(recording, body), body + 8, size - 8, err);
	if (header.type == RECORD_BUILD_ID && !recording->swapped)
		return take_feature(recording, FEATURE_BUILD_ID, record, header.size, err);
	if (header.type == RECORD_EVENT_TYPE)
		name_by_config(recording, body, size);
	if (header.type == RECORD_EVENT_UPDATE && size > 16 && recorded_u64(recording, body) == EVENT_UPDATE_NAME &&
	    (event = recorded_event_by_id(recording, recorded_u64(recording, body + 8))))
		recorded_event_name(event, (const char *)body + 16, size - 16);
	return 0;
}
