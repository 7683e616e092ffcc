#include "backend/capture/code_history.h"

#include "backend/capture/internal.h"

/* A TEXT_POKE record has an address and two 16-bit sizes, then the old bytes and the new. */
#define POKE_SIZES (HEADER_BYTES + 8)
#define POKE_BYTES (POKE_SIZES + 4)

static bool changes_code(const uint8_t *record)
{
	struct perf_event_header header = record_header(record);

	return (header.type == PERF_RECORD_TEXT_POKE && header.size >= POKE_BYTES) ||
	       (header.type == PERF_RECORD_KSYMBOL && header.size > sizeof(struct ksymbol_record));
}

static bool add_patch(struct code_history *history, const uint8_t *record, uint64_t time_ns)
{
	struct code_patch patch = { time_ns, load_u64(record + HEADER_BYTES), load_u16(record + POKE_SIZES),
				    load_u16(record + POKE_SIZES + 2), history->bytes.size };
	size_t size = (size_t)patch.old_size + patch.new_size;

	if (POKE_BYTES + size > record_header(record).size)
		return true;
	buf_add(&history->bytes, record + POKE_BYTES, size);
	return !history->bytes.failed && vec_push(&history->patches, patch);
}

static bool add_change(struct code_history *history, const uint8_t *record, uint64_t time_ns)
{
	struct ksymbol_record symbol;

	if (record_header(record).type == PERF_RECORD_TEXT_POKE)
		return add_patch(history, record, time_ns);
	memcpy(&symbol, record, sizeof(symbol));
	return symbol.start + symbol.length <= symbol.start ||
	       vec_push(&history->lifetimes,
			(struct code_lifetime){ time_ns, symbol.start, symbol.start + symbol.length,
						symbol.type == PERF_RECORD_KSYMBOL_TYPE_BPF });
}

static int read_journal(struct code_history *history, struct capture *capture)
{
	const struct journal *journal = &capture->journal;

	GUARD(&capture->lock);
	for (const struct batch *batch; (batch = journal_find(journal, history->next_seq));) {
		history->next_seq = batch->seq + 1;
		record_each(record, batch->size ? journal->bytes.data + batch->offset : NULL, batch->size)
			if (changes_code(record) && !add_change(history, record, record_trailer(record).time))
				return -ENOMEM;
	}
	return 0;
}

/* 0 if the record has no time. */
static uint64_t recorded_time(struct capture *capture, const uint8_t *record)
{
	const struct declared_event *event = capture_event(capture, 0);
	struct stamp stamp = { .time_ns = NO_TIME };
	uint64_t id;

	if (event && capture_event_count(capture) > 1 && record_event_id(&event->attr.pe, record, &id))
		event = capture_event(capture, capture_event_index(capture, id));
	return event && record_stamp(&event->attr.pe, record, &stamp) && stamp.time_ns != NO_TIME ? stamp.time_ns : 0;
}

static int read_recording(struct code_history *history, struct capture *capture)
{
	struct cursor *cursor = cursor_open(capture, ALL_CPUS, CURSOR_SAMPLES, NULL);
	struct segment segment;
	int result = -ENOMEM;
	bool whole = true;

	history->next_seq = 1;
	if (cursor)
		cursor_skip_samples(cursor, true);
	while (cursor && whole && (result = cursor_next(cursor, &segment)) > 0) {
		if (segment.kind == SEGMENT_RECORDS || segment.kind == SEGMENT_SIDEBAND)
			record_each(record, segment.data, segment.size)
				if (whole && changes_code(record))
					whole = add_change(history, record, recorded_time(capture, record));
		segment_fini(&segment);
	}
	cursor_close(cursor);
	return whole ? result : -ENOMEM;
}

static int compare_patches(const void *a, const void *b)
{
	const struct code_patch *left = a, *right = b;

	return compare_u64(left->time_ns, right->time_ns) ?: compare_u64(left->offset, right->offset);
}

int code_history_update(struct code_history *history, struct capture *capture)
{
	size_t before = history->patches.count;
	int error = 0;

	if (!capture->recording)
		error = read_journal(history, capture);
	else if (!history->next_seq)
		error = read_recording(history, capture);
	if (history->patches.count > before)
		vec_sort(&history->patches, compare_patches);
	return error;
}

void code_history_fini(struct code_history *history)
{
	vec_fini(&history->patches);
	vec_fini(&history->lifetimes);
	buf_fini(&history->bytes);
}

size_t code_history_count(const struct code_history *history, uint64_t address, size_t size, uint64_t time_ns,
			  size_t *past)
{
	size_t count = 0;

	*past = 0;
	vec_each(patch, &history->patches) {
		if (patch->address - address < size ||
		    address - patch->address < max_u64(patch->old_size, patch->new_size)) {
			count++;
			*past += patch->time_ns <= time_ns;
		}
	}
	return count;
}

void code_overlay(uint8_t *code, uint64_t address, size_t size, const void *bytes, uint64_t bytes_address,
		  size_t bytes_size)
{
	uint64_t from = max_u64(address, bytes_address), in_code = from - address, in_bytes = from - bytes_address;

	if (in_code < size && in_bytes < bytes_size)
		memcpy(code + in_code, (const uint8_t *)bytes + in_bytes,
		       min_u64(size - in_code, bytes_size - in_bytes));
}

/*
 * A byte holds what the last earlier patch wrote. If there was none, it holds what the first later patch replaced. Only
 * a byte that no patch touches is taken from the copy, which is why the copy's own time does not matter.
 */
void code_history_apply(const struct code_history *history, uint64_t address, uint8_t *code, size_t size,
			uint64_t time_ns)
{
	size_t past = vec_bisect(&history->patches, time_ns, <=, time_ns);
	const char *bytes = history->bytes.data;

	for (size_t i = history->patches.count; bytes && i > past; i--) {
		const struct code_patch *patch = &history->patches.items[i - 1];

		code_overlay(code, address, size, bytes + patch->offset, patch->address, patch->old_size);
	}
	for (size_t i = 0; bytes && i < past; i++) {
		const struct code_patch *patch = &history->patches.items[i];

		code_overlay(code, address, size, bytes + patch->offset + patch->old_size, patch->address,
			     patch->new_size);
	}
}
