#include "backend/symbols/kernel_copy.h"

#include "backend/capture/code_history.h"
#include "backend/symbols/holdings.h"
#include "backend/symbols/kernel.h"
#include "budget.h"
#include "files.h"
#include "resident.h"

#include <fcntl.h>
#include <unistd.h>

struct copied_range {
	uint64_t address, size;
	uint8_t *bytes;
};

struct kernel_copy {
	VEC(struct copied_range) ranges;
};

/* An open /proc/kcore, and the part of it that was last used. */
struct core {
	int fd;
	struct image_segment part;
};

static struct kernel_copy **copy_of(const struct capture *capture)
{
	struct keeper *keeper = capture_keeper(capture);

	return keeper ? &CONTAINER_OF(keeper, struct holdings, keeper)->kernel : NULL;
}

static bool has_kernel_trace(struct capture *capture)
{
	const struct declared_event *event;
	bool kernel = false, bytes = false;

	for (size_t i = 0; (event = capture_event(capture, i)); i++)
		kernel |= event->trace_info.size && !event->attr.pe.exclude_kernel;
	for (size_t i = 0; i < capture_lane_count(capture); i++)
		bytes |= capture_lane(capture, capture_lane_cpu(capture, i))->aux_bytes > 0;
	return kernel && bytes && capture_tracer(capture) == &tracer_pt;
}

/* The kernel's mapping goes on over its data. /proc/iomem gives the size of its code, in a line FIRST-LAST : NAME. */
static uint64_t text_bytes(void)
{
	SCOPED_BUF(list);
	uint64_t first, last;
	char *line;

	if (file_read(AT_FDCWD, &list, "/proc/iomem") || !(line = strstr(buf_text(&list), " : Kernel code")))
		return UINT64_MAX;
	while (line > list.data && line[-1] != '\n')
		line--;
	first = strtoull(line, &line, 16);
	last = strtoull(line + 1, NULL, 16);
	return last > first ? last - first + 1 : UINT64_MAX;
}

/* What cannot be read is left out, and a reader looks for it in /proc/kcore. */
static int copy_range(struct kernel_copy *copy, struct core *core, uint64_t address, uint64_t size)
{
	struct copied_range range = { .address = address };
	uint64_t skipped;

	if (core->fd < 0 || address - core->part.address >= core->part.size) {
		fd_close(&core->fd);
		core->fd = kernel_open_core(address, &core->part);
	}
	if (core->fd < 0)
		return 0;
	skipped = address - core->part.address;
	range.size = min_u64(size, core->part.size - skipped);
	if (!vec_reserve(&copy->ranges, 1) || resident_admit(range.size) || budget_take(range.size))
		return -ENOMEM;
	range.bytes = malloc(range.size);
	if (range.bytes &&
	    pread(core->fd, range.bytes, range.size, (off_t)(core->part.offset + skipped)) == (ssize_t)range.size) {
		copy->ranges.items[copy->ranges.count++] = range;
		return 0;
	}
	budget_give(range.size);
	if (!range.bytes)
		return -ENOMEM;
	free(range.bytes);
	return 0;
}

static int copy_ranges(struct kernel_copy *copy, const struct space *space, const struct code_history *history)
{
	struct core core = { .fd = -1 };
	struct map seen = { 0 };
	int error = 0;

	space_each(mapping, space) {
		uint64_t most = has_prefix(mapping->file->path, KERNEL_MAP_NAME) ? text_bytes() : UINT64_MAX;

		error = error ?: copy_range(copy, &core, mapping->start, min_u64(mapping->end - mapping->start, most));
	}
	/* Programs that come and go use the same addresses again and again. */
	vec_each(code, &history->lifetimes) {
		uint64_t key = hash_bytes(&code->end, sizeof(code->end), code->start);

		if (!error && !map_find(&seen, key))
			error = map_insert(&seen, key) ? copy_range(copy, &core, code->start, code->end - code->start)
						       : -ENOMEM;
	}
	map_fini(&seen);
	fd_close(&core.fd);
	return error;
}

int kernel_copy_take(struct capture *snapshot)
{
	struct kernel_copy **copy = copy_of(snapshot);
	struct code_history history = { 0 };
	struct tasks tasks = { 0 };
	int error;

	if (!copy || !has_kernel_trace(snapshot))
		return 0;
	*copy = calloc(1, sizeof(**copy));
	tasks_load_kernel(&tasks);
	error = !*copy || tasks.failed ? -ENOMEM : code_history_update(&history, snapshot);
	error = error ?: copy_ranges(*copy, tasks_space(&tasks, NO_PID), &history);
	code_history_fini(&history);
	tasks_fini(&tasks);
	return error;
}

void kernel_copy_free(struct kernel_copy *copy)
{
	if (!copy)
		return;
	vec_each(range, &copy->ranges) {
		budget_give(range->size);
		free(range->bytes);
	}
	vec_fini(&copy->ranges);
	free(copy);
}

void kernel_copy_restore(const struct capture *capture, uint64_t address, uint8_t *code, size_t size)
{
	struct kernel_copy **copy = copy_of(capture);

	if (copy && *copy)
		vec_each(range, &(*copy)->ranges)
			code_overlay(code, address, size, range->bytes, range->address, range->size);
}
