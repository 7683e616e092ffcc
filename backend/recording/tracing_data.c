/* Finding each tracepoint's name and format in the tracing data. */
#include "backend/recording/internal.h"
#include "backend/recording/parser.h"
#include "files.h"

#include <stdio.h>

#define MAX_FORMAT_BYTES MIB

static bool give_format(struct recording *recording, const struct map *wanted, const char *system, const char *bytes,
			size_t size)
{
	const char *name, *id;
	struct recorded_event *event;
	SCOPED_BUF(format);

	buf_add(&format, bytes, size);
	name = keyed_value(buf_text(&format), "name");
	id = keyed_value(buf_text(&format), "ID");
	event = name && id ? map_pointer(wanted, strtoull(id, NULL, 10)) : NULL;
	if (!event || event->format.size)
		return !format.failed;
	/* Several events may be of one tracepoint. */
	for (uint64_t config = event->attr.pe.config; event < recording->events.items + recording->events.count;
	     event++) {
		if (event->attr.pe.type != PERF_TYPE_TRACEPOINT || event->attr.pe.config != config)
			continue;
		snprintf(event->tracepoint, sizeof(event->tracepoint), "%.100s/%.*s", system, (int)strcspn(name, "\n"),
			 name);
		buf_append(&event->format, &format);
		if (event->format.failed)
			return false;
	}
	return true;
}

static bool read_formats(struct recording *recording, const struct map *wanted, struct parser *parser,
			 const char *system)
{
	for (uint32_t count = parser_u32(parser); count && !parser->failed; count--) {
		uint64_t size = parser_u64(parser);
		const char *format = parser_take(parser, size);

		if (format && size <= MAX_FORMAT_BYTES && !give_format(recording, wanted, system, format, size))
			return false;
	}
	return true;
}

int tracing_data_interpret(struct recording *recording)
{
	const struct buf *data = &recording->features[FEATURE_TRACING_DATA];
	struct parser parser = { data->data, data->size, false, false };
	const char *magic = parser_take(&parser, 10), *sizes;
	struct map wanted = { 0 };
	bool whole = true;

	parser_text(&parser);
	sizes = parser_take(&parser, 6);
	if (!magic || !sizes || memcmp(magic, "\x17\x08\x44tracing", 10) != 0)
		return 0;
	parser.swapped = (sizes[0] != 0) != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	recording->long_bytes = sizes[1] == 4 ? 4 : 8;
	for (size_t i = recording->events.count; i > 0; i--)
		if (recording->events.items[i - 1].attr.pe.type == PERF_TYPE_TRACEPOINT)
			whole &= map_set_pointer(&wanted, recording->events.items[i - 1].attr.pe.config,
						 &recording->events.items[i - 1]);
	/* header_page and header_event */
	for (int i = 0; i < 2; i++) {
		parser_text(&parser);
		parser_take(&parser, parser_u64(&parser));
	}
	whole = whole && read_formats(recording, &wanted, &parser, "ftrace");
	for (uint32_t systems = parser_u32(&parser); whole && systems && !parser.failed; systems--)
		whole = read_formats(recording, &wanted, &parser, parser_text(&parser));
	map_fini(&wanted);
	return whole ? 0 : -ENOMEM;
}
