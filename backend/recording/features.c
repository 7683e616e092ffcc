/* What the features say: the machine, the events' names, the build ids. One that is malformed says nothing. */
#include "backend/recording/internal.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define MAX_COMMAND_BYTES (64 * KIB)

static void take_string(struct parser *parser, char *out, size_t size)
{
	uint32_t length = parser_u32(parser);
	const char *text = parser_take(parser, length);

	if (text)
		snprintf(out, size, "%.*s", (int)min_u64(length, size), text);
}

static void read_string(const struct recording *recording, int feature, char *out, size_t size)
{
	struct parser parser = feature_parser(recording, feature);

	take_string(&parser, out, size);
}

/* Where perf needed a shorter name than ours, ours follows its NUL, and begins with it. */
void recorded_event_name(struct recorded_event *event, const char *field, size_t size)
{
	size_t length = strnlen(field, size);

	if (!length)
		return;
	if (size > 2 * length && !strncasecmp(field + length + 1, field, length)) {
		field += length + 1;
		size -= length + 1;
	}
	snprintf(event->name, sizeof(event->name), "%.*s", (int)min_u64(size, sizeof(event->name)), field);
}

static void read_descriptions(struct recording *recording)
{
	struct parser parser = feature_parser(recording, FEATURE_EVENT_DESC);
	uint32_t count = parser_u32(&parser), attr_size = parser_u32(&parser);

	for (uint32_t i = 0; i < count && parser_take(&parser, attr_size); i++) {
		uint32_t ids = parser_u32(&parser);
		struct recorded_event *event = i < recording->events.count ? &recording->events.items[i] : NULL;
		uint32_t name_size = parser_u32(&parser);
		const char *name = parser_take(&parser, name_size);

		if (ids)
			event = recorded_event_by_id(recording, parser_u64(&parser));
		parser_take(&parser, ids ? 8 * (uint64_t)(ids - 1) : 0);
		if (event && name && !parser.failed)
			recorded_event_name(event, name, name_size);
	}
}

/* simpleperf has pairs of strings, one of which lists NAME,TYPE,CONFIG for each event in turn. */
static void read_simpleperf_names(struct recording *recording)
{
	struct parser parser = feature_parser(recording, FEATURE_SIMPLEPERF_INFO);

	while (!parser.failed) {
		const char *key = parser_text(&parser), *line = parser_text(&parser);

		for (size_t i = 0; !strcmp(key, "event_type_info") && *line && i < recording->events.count; i++) {
			snprintf(recording->events.items[i].name, sizeof(recording->events.items[i].name), "%.*s",
				 (int)strcspn(line, ",\n"), line);
			line += strcspn(line, "\n");
			line += *line != '\0';
		}
	}
}

static void make_up_name(struct recorded_event *event)
{
	static const char *const generic[][10] = {
		[PERF_TYPE_HARDWARE] = { "cycles", "instructions", "cache-references", "cache-misses", "branches",
					 "branch-misses", "bus-cycles", "stalled-cycles-frontend",
					 "stalled-cycles-backend", "ref-cycles" },
		[PERF_TYPE_SOFTWARE] = { "cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations",
					 "minor-faults", "major-faults", "alignment-faults", "emulation-faults",
					 "dummy" },
	};
	const struct perf_event_attr *attr = &event->attr.pe;
	uint64_t config = attr->config;

	if (event->tracepoint[0]) {
		memcpy(event->name, event->tracepoint, sizeof(event->name));
		*strchr(event->name, '/') = ':';
	} else if (attr->type < COUNT_OF(generic) && (uint32_t)config < COUNT_OF(generic[0])) {
		snprintf(event->name, sizeof(event->name), "%s%s", generic[attr->type][(uint32_t)config],
			 attr->exclude_kernel ? ":u"
			 : attr->exclude_user ? ":k"
					      : "");
	} else if (attr->type == PERF_TYPE_RAW) {
		snprintf(event->name, sizeof(event->name), "r%" PRIx64, config);
	} else {
		snprintf(event->name, sizeof(event->name), "type%u/config=0x%" PRIx64 "/", attr->type, config);
	}
}

static struct perf_event_header build_id_header(const struct recording *recording, const char *entry)
{
	struct perf_event_header header = record_header(entry);

	if (recording->swapped)
		header =
			(struct perf_event_header){ 0, __builtin_bswap16(header.misc), __builtin_bswap16(header.size) };
	return header;
}

static bool index_build_ids(struct recording *recording)
{
	const struct buf *list = &recording->features[FEATURE_BUILD_ID];

	for (size_t at = 0, size; list->size - at > sizeof(struct build_id_record); at += size) {
		const char *path = list->data + at + sizeof(struct build_id_record);

		size = build_id_header(recording, list->data + at).size;
		if (size <= sizeof(struct build_id_record) || size > list->size - at)
			break;
		if (!map_set_number(&recording->build_ids,
				    hash_bytes(path, strnlen(path, size - sizeof(struct build_id_record)), 0), at))
			return false;
	}
	return true;
}

bool recording_build_id(const struct recording *recording, const char *path, struct build_id *id)
{
	const struct map_slot *slot = map_find(&recording->build_ids, hash_bytes(path, strlen(path), 0));
	const char *entry = slot ? recording->features[FEATURE_BUILD_ID].data + slot->number : NULL;
	struct build_id_record record;

	*id = (struct build_id){ 0 };
	if (!entry)
		return false;
	memcpy(&record, entry, sizeof(record));
	id->size = sizeof(id->bytes);
	if (build_id_header(recording, entry).misc & BUILD_ID_HAS_SIZE)
		id->size = (uint8_t)min_u64(record.id_size, sizeof(id->bytes));
	/* Older files pad a shorter id with zeros, and do not say so. */
	else if (!load_u32(record.id + 16))
		id->size = load_u64(record.id + 8) ? 16 : 8;
	memcpy(id->bytes, record.id, id->size);
	return true;
}

static void add_key(struct buf *status, const char *key, const char *value)
{
	buf_printf(status, "%s %s", key, *value ? "" : "-");
	buf_escaped(status, value, strlen(value), "");
	buf_char(status, '\n');
}

bool recording_realtime_offset(const struct recording *recording, int64_t *offset_ns)
{
	*offset_ns = recording->realtime_offset_ns;
	return recording->has_realtime_offset;
}

static void describe(struct recording *recording, struct buf *status)
{
	const struct machine_identity *machine = &recording->capture->identity;
	struct parser words = feature_parser(recording, FEATURE_COMMAND_LINE),
		      clock = feature_parser(recording, FEATURE_CLOCK_DATA);
	const struct perf_event_attr *attr = recording->events.count ? &recording->events.items[0].attr.pe : NULL;
	char word[4096], offset[32] = "";
	uint64_t wall, own;
	SCOPED_BUF(command);

	parser_take(&clock, 8);
	wall = parser_u64(&clock);
	own = parser_u64(&clock);
	recording->realtime_offset_ns = (int64_t)(wall - own);
	recording->has_realtime_offset = !clock.failed;
	if (!clock.failed)
		snprintf(offset, sizeof(offset), "%" PRId64, recording->realtime_offset_ns);
	for (uint32_t count = parser_u32(&words); count && !words.failed && command.size < MAX_COMMAND_BYTES; count--) {
		word[0] = '\0';
		take_string(&words, word, sizeof(word));
		buf_printf(&command, "%s%s", command.size ? " " : "", word);
	}
	buf_printf(status, "engine -\nmode -\ntarget -\nmemory_bytes 0\ntriggered 0\nclock %s\nrealtime_offset_ns %s\n",
		   !attr || !attr->use_clockid        ? "perf"
		   : attr->clockid == CLOCK_MONOTONIC ? "monotonic"
						      : "other",
		   offset[0] ? offset : "-");
	add_key(status, "host", machine->host);
	add_key(status, "cpu_model", machine->model[0] ? machine->model : machine->cpuid);
	add_key(status, "command_line", buf_text(&command));
	add_key(status, "arch", machine->arch);
	add_key(status, "kernel", machine->release);
}

static bool has_32_bit_longs(const char *arch)
{
	return arch[0] && !strstr(arch, "64") && !strstr(arch, "s390x");
}

int features_interpret(struct recording *recording, struct buf *status)
{
	struct machine_identity *machine = &recording->capture->identity;

	read_string(recording, FEATURE_HOSTNAME, machine->host, sizeof(machine->host));
	read_string(recording, FEATURE_OS_RELEASE, machine->release, sizeof(machine->release));
	read_string(recording, FEATURE_ARCH, machine->arch, sizeof(machine->arch));
	read_string(recording, FEATURE_CPU_MODEL, machine->model, sizeof(machine->model));
	read_string(recording, FEATURE_CPUID, machine->cpuid, sizeof(machine->cpuid));
	recording->long_bytes = has_32_bit_longs(machine->arch) ? 4 : 8;
	read_descriptions(recording);
	read_simpleperf_names(recording);
	if (tracing_data_interpret(recording) || !index_build_ids(recording))
		return -ENOMEM;
	vec_each(event, &recording->events)
		if (!event->name[0])
			make_up_name(event);
	describe(recording, status);
	return status->failed ? -ENOMEM : 0;
}
