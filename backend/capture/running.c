#include "backend/capture/running.h"

static void follow_record(struct running *running, const uint8_t *record)
{
	struct perf_event_header header = record_header(record);
	bool out = header.misc & PERF_RECORD_MISC_SWITCH_OUT;
	bool names_next =
		header.type == PERF_RECORD_ITRACE_START || (header.type == PERF_RECORD_SWITCH_CPU_WIDE && out);
	bool comes_in = (header.type == PERF_RECORD_SWITCH || header.type == PERF_RECORD_SWITCH_CPU_WIDE) && !out;

	/* A target that is switched out stays the answer, since nothing is traced until the next comes in. */
	if ((!names_next && !comes_in) || record_trailer(record).time < running->since.time)
		return;
	running->since = record_trailer(record);
	if (names_next) {
		running->since.pid = load_u32(record + offsetof(struct comm_record, pid));
		running->since.tid = load_u32(record + offsetof(struct comm_record, tid));
	}
}

void running_follow(struct running *running, const struct segment *segment)
{
	if (segment->kind == SEGMENT_RECORDS || segment->kind == SEGMENT_SIDEBAND)
		record_each(record, segment->data, segment->size)
			follow_record(running, record);
}

void running_describe(const struct running *running, struct buf *out)
{
	const struct comm_record record = { { .type = PERF_RECORD_ITRACE_START },
					    running->since.pid,
					    running->since.tid };

	if (running_is_known(running))
		record_add(out, &record, sizeof(record), NULL, &running->since);
}
