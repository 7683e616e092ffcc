#include "tests/unit/captures.h"

#include <sys/mman.h>

struct capture *capture_with_lanes(int cpus, uint64_t backlog_bytes, uint64_t overflow_bytes)
{
	struct capture *capture = capture_new();

	for (int cpu = 0; cpu < cpus; cpu++) {
		struct lane *lane = lane_new(capture, cpu);

		backlog_each(backlog, lane)
			backlog_set_limits(backlog, backlog_bytes, overflow_bytes);
		lane_set_running(lane, true);
		capture_add_lane(capture, lane);
		lane_put(lane);
	}
	return capture;
}

uint64_t stat_of(struct capture *capture, enum stat_key key)
{
	struct stats stats;

	capture_stats(capture, ALL_CPUS, &stats);
	return stats.values[key];
}

bool is_complete(struct capture *capture)
{
	struct stats stats;

	capture_stats(capture, ALL_CPUS, &stats);
	return !stats.incomplete;
}

bool publish_records(struct backlog *backlog, const void *records, size_t size, uint64_t count)
{
	size_t room;
	uint8_t *to = backlog_claim(backlog, size, false, &room);

	if (to) {
		memcpy(to, records, size);
		backlog_commit(backlog, size, 0, &(struct stats){ .values[STAT_RECORDS] = count });
	}
	return to;
}

bool next_segment(struct cursor *cursor, struct segment *segment)
{
	int result;

	segment_fini(segment);
	result = cursor_next(cursor, segment);
	check(result >= 0 || result == -EAGAIN, "the cursor failed with %d", result);
	return result > 0;
}

static uint8_t pattern_at(uint64_t offset)
{
	return (uint8_t)(offset * 0x9e3779b97f4a7c15 >> 56);
}

void pattern_fill(uint8_t *bytes, uint64_t offset, size_t size)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = pattern_at(offset + i);
}

void assert_pattern(const uint8_t *bytes, uint64_t offset, size_t size)
{
	for (size_t i = 0; i < size; i++)
		check(bytes[i] == pattern_at(offset + i), "the byte at %" PRIu64 " is wrong", offset + i);
}

void add_comm(struct buf *out, const char *name, bool exec, const struct live_trailer *who)
{
	struct comm_record record = { { PERF_RECORD_COMM, exec ? PERF_RECORD_MISC_COMM_EXEC : 0, 0 },
				      who->pid,
				      who->tid };

	record_add(out, &record, sizeof(record), name, who);
}

void add_mmap(struct buf *out, const char *path, uint64_t start, uint64_t length, uint64_t offset,
	      const struct live_trailer *who)
{
	struct mmap_record record = { .header = { PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, 0 },
				      .pid = who->pid,
				      .tid = who->tid,
				      .start = start,
				      .length = length,
				      .offset = offset,
				      .protection = PROT_READ | PROT_EXEC,
				      .flags = MAP_PRIVATE };

	record_add(out, &record, sizeof(record), path, who);
}

void add_task(struct buf *out, uint32_t type, uint32_t parent, const struct live_trailer *who)
{
	struct task_record record = { { .type = type }, who->pid, parent, who->tid, parent, who->time };

	record_add(out, &record, sizeof(record), NULL, who);
}

void publish_sideband(struct capture *capture, struct buf *records)
{
	check(!capture_add_sideband(capture, records), "the sideband was dropped");
	buf_fini(records);
}
