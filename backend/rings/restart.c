/*
 * Names the thread that a tracer finds on its CPU when it starts again. No switches were recorded during the stop, and
 * the kernel does not repeat its ITRACE_START. But each record's trailer names the thread that was running when it was
 * written, so the first one after the start names the thread that has run since then.
 */
#include "backend/rings/internal.h"

void restart_expect(struct mapped_ring *ring)
{
	ring->tracing.restart.position = ring_head(&ring->data);
	ring->tracing.restart.awaits_record = true;
}

void restart_see_record(struct restart *restart, const uint8_t *record, uint64_t position)
{
	struct perf_event_header header = record_header(record);
	bool is_switch = header.type == PERF_RECORD_SWITCH || header.type == PERF_RECORD_SWITCH_CPU_WIDE;
	bool ends_a_run = header.type == PERF_RECORD_AUX || (is_switch && header.misc & PERF_RECORD_MISC_SWITCH_OUT);
	struct live_trailer trailer;

	if (header.type == PERF_RECORD_SAMPLE)
		return;
	trailer = record_trailer(record);
	if (restart->awaits_record && position >= restart->position) {
		restart->awaits_record = false;
		/*
		 * The previous record is later than all the earlier trace, and earlier than all the new. The time of
		 * the start itself would be from another clock, which drifts.
		 */
		if (ends_a_run && restart->newest_ns && trailer.tid != NO_PID) {
			restart->found.since = trailer;
			restart->found.since.time = restart->newest_ns + 1;
		}
	}
	restart->newest_ns = trailer.time;
}

void restart_tell(struct restart *restart, struct backlog *backlog)
{
	SCOPED_BUF(record);

	if (!running_is_known(&restart->found))
		return;
	running_describe(&restart->found, &record);
	/* Without room, it is tried again after the next records. */
	if (!backlog_append_note(backlog, &record))
		restart->found = (struct running){ 0 };
}
