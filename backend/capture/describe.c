/* From a state of the tasks back to sideband records. */
#include "backend/capture/tasks.h"

static const struct thread *living(const struct tasks *tasks, const struct thread *like)
{
	const struct thread *thread = tasks_thread(tasks, like->tid);

	return thread && !thread->exited && thread->pid == like->pid ? thread : NULL;
}

static void describe_mapping(const struct mapping *mapping, const struct live_trailer *trailer, struct buf *out)
{
	const struct mapped_file *file = mapping->file;
	bool kernel = trailer->pid == NO_PID;
	struct mmap_record record = {
		.header = { .type = kernel ? PERF_RECORD_MMAP : PERF_RECORD_MMAP2, .misc = file->misc },
		.pid = trailer->pid,
		.tid = kernel ? 0 : trailer->pid,
		.start = mapping->start,
		.length = mapping->end - mapping->start,
		.offset = mapping->offset,
		.identity = file->identity,
		.protection = file->protection,
		.flags = file->flags,
	};

	record_add(out, &record, kernel ? offsetof(struct mmap_record, identity) : sizeof(record), file->path, trailer);
}

static void describe_space(const struct space *space, const struct space *known, const struct live_trailer *trailer,
			   struct buf *out)
{
	for (size_t i = 0; space && i < space->mappings.count; i++) {
		const struct mapping *mapping = &space->mappings.items[i], *old = space_find(known, mapping->start);

		if (!old || old->start != mapping->start || old->end != mapping->end ||
		    old->file->identity.inode != mapping->file->identity.inode)
			describe_mapping(mapping, trailer, out);
	}
}

static void describe_exits(const struct tasks *tasks, const struct tasks *known, struct live_trailer trailer,
			   struct buf *out)
{
	map_each(slot, &known->threads) {
		const struct thread *thread = slot->pointer;
		struct task_record record = {
			{ .type = PERF_RECORD_EXIT }, thread->pid, thread->pid, thread->tid, thread->tid, trailer.time,
		};

		trailer.pid = thread->pid;
		trailer.tid = thread->tid;
		if (!thread->exited && !living(tasks, thread) && thread->pid != NO_PID)
			record_add(out, &record, sizeof(record), NULL, &trailer);
	}
}

void tasks_describe(const struct tasks *tasks, const struct tasks *known, const struct live_trailer *stamp,
		    struct buf *out)
{
	struct live_trailer trailer = *stamp;
	struct map described = { 0 };

	if (known)
		describe_exits(tasks, known, trailer, out);
	trailer.pid = trailer.tid = NO_PID;
	describe_space(tasks_space(tasks, NO_PID), tasks_space(known, NO_PID), &trailer, out);
	map_each(slot, &tasks->threads) {
		const struct thread *thread = slot->pointer, *old = living(known, thread);
		struct comm_record record = { { .type = PERF_RECORD_COMM }, thread->pid, thread->tid };

		if (thread->exited || thread->pid == NO_PID)
			continue;
		trailer.pid = thread->pid;
		trailer.tid = thread->tid;
		if (thread->comm[0] && (!old || strcmp(old->comm, thread->comm) != 0))
			record_add(out, &record, sizeof(record), thread->comm, &trailer);
		if (map_find(&described, thread->pid))
			continue;
		out->failed |= !map_insert(&described, thread->pid);
		describe_space(tasks_space(tasks, thread->pid), tasks_space(known, thread->pid), &trailer, out);
	}
	out->failed |= tasks->failed;
	map_fini(&described);
}
