#include "backend/views/loss_note.h"

#include <inttypes.h>

/* How many records the item says were lost. */
static uint64_t item_lost_records(const struct item *item)
{
	if (item->kind != ITEM_RECORD)
		return item->kind == ITEM_OVERRUN ? item->missed : 1;
	if (item->header.type == PERF_RECORD_LOST && item->header.size >= sizeof(struct lost_record))
		return load_u64(item->record + offsetof(struct lost_record, lost));
	/* At its end perf repeats the totals in this form, with no time. */
	if (item->header.type == PERF_RECORD_LOST_SAMPLES && item->header.size >= HEADER_BYTES + 8 &&
	    item->stamp.time_ns != NO_TIME)
		return load_u64(item->record + HEADER_BYTES);
	return 0;
}

bool table_note_loss(struct buf *out, const struct item *item)
{
	uint64_t lost = item_lost_records(item);

	if (item->kind == ITEM_UNSELECTED)
		return false;
	if (item->kind == ITEM_MALFORMED)
		buf_printf(out, "# error: a record of type %u is malformed, or of an undeclared event",
			   item->header.type);
	else if (item->kind == ITEM_OVERRUN)
		buf_printf(out, "# overrun: this reader missed %" PRIu64 " records", lost);
	else if (lost)
		buf_printf(out, "# lost %" PRIu64 " records", lost);
	else
		return false;
	if (item->stamp.cpu != NO_CPU)
		buf_printf(out, " on CPU %d", item->stamp.cpu);
	if (item->stamp.time_ns != NO_TIME)
		buf_printf(out, " before time_ns %" PRIu64, item->stamp.time_ns);
	buf_char(out, '\n');
	return true;
}
