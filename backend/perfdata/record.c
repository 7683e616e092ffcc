#include "backend/perfdata/record.h"

size_t record_begin(struct buf *out, uint32_t type)
{
	struct perf_event_header header = { .type = type };
	size_t start = out->size;

	buf_add(out, &header, sizeof(header));
	return start;
}

void record_end(struct buf *out, size_t start)
{
	uint16_t size;

	buf_fill(out, 0, -(out->size - start) % 8);
	size = (uint16_t)(out->size - start);
	out->failed |= out->size - start > UINT16_MAX;
	if (!out->failed)
		memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof(size));
}

void record_add(struct buf *out, const void *fixed, size_t size, const char *name, const struct live_trailer *trailer)
{
	size_t start = out->size;

	buf_add(out, fixed, size);
	if (name) {
		buf_str(out, name);
		buf_fill(out, 0, 8 - strlen(name) % 8);
	}
	buf_add(out, trailer, sizeof(*trailer));
	record_end(out, start);
}

void record_add_lost(struct buf *out, uint64_t lost, const struct live_trailer *trailer)
{
	struct lost_record record = { .header.type = PERF_RECORD_LOST, .id = trailer->id, .lost = lost };

	record_add(out, &record, sizeof(record), NULL, trailer);
}

void record_add_truncation(struct buf *out, uint64_t offset, const struct live_trailer *trailer)
{
	struct aux_record record = { .header.type = PERF_RECORD_AUX,
				     .offset = offset,
				     .flags = PERF_AUX_FLAG_TRUNCATED };

	record_add(out, &record, sizeof(record), NULL, trailer);
}
