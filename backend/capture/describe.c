/* From a state of the tasks back to sideband records. */
#include "backend/capture/tasks.h"

static const struct thread *living(const struct tasks *tasks, const struct thread *like)
{
	const struct thread *thread = tasks_thread(tasks, like->tid);

	return thread && !thread->exited && thread->pid == like->pid ? thread : NULL;
}

static struct live_trailer stamped(const struct live_trailer *trailer, uint64_t own_ns)
{
	struct live_trailer copy = *trailer;

	copy.time = copy.time == OWN_TIMES ? own_ns : copy.time;
	return copy;
}

static void describe_mapping(const struct mapping *mapping, const struct live_trailer *trailer, struct buf *out)
{
	const struct mapped_file *file = mapping->file;
	bool kernel = trailer->pid == NO_PID;
	const struct live_trailer stamp = stamped(trailer, kernel ? 0 : file->time_ns);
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

	record_add(out, &record, kernel ? offsetof(struct mmap_record, identity) : sizeof(record), file->path, &stamp);
}

static void describe_space(const struct space *space, const struct space *known, const struct live_trailer *trailer,
			   struct buf *out)
{
	space_each(mapping, space) {
		const struct mapping *old = space_find(known, mapping->start);

		if (!old || old->start != mapping->start || old->end != mapping->end ||
		    old->file->identity.inode != mapping->file->identity.inode)
			describe_mapping(mapping, trailer, out);
	}
}

/* Adds a KSYMBOL record with these flags for each symbol of `space` that `other` lacks. */
static void describe_kernel_code(const struct space *space, const struct space *other, uint16_t flags,
				 const struct live_trailer *trailer, struct buf *out)
{
	space_each(code, space) {
		const struct mapping *same = space_find(other, code->start);
		const struct live_trailer stamp = stamped(trailer, code->file->time_ns);
		struct ksymbol_record record = { { .type = PERF_RECORD_KSYMBOL },
						 code->start,
						 (uint32_t)(code->end - code->start),
						 (uint16_t)code->file->flags,
						 flags };

		if (!same || same->start != code->start || same->file->key != code->file->key)
			record_add(out, &record, sizeof(record), code->file->path, &stamp);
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
	if (known)
		describe_kernel_code(known->kernel_code, tasks->kernel_code, PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER,
				     &trailer, out);
	describe_kernel_code(tasks->kernel_code, known ? known->kernel_code : NULL, 0, &trailer, out);
	map_each(slot, &tasks->threads) {
		const struct thread *thread = slot->pointer, *old = living(known, thread);
		struct comm_record record = { { .type = PERF_RECORD_COMM }, thread->pid, thread->tid };

		if (thread->exited || thread->pid == NO_PID)
			continue;
		trailer.pid = thread->pid;
		trailer.tid = thread->tid;
		if (thread->comm[0] && (!old || strcmp(old->comm, thread->comm) != 0)) {
			const struct live_trailer named = stamped(&trailer, thread->named_ns);

			record_add(out, &record, sizeof(record), thread->comm, &named);
		}
		if (map_find(&described, thread->pid))
			continue;
		out->failed |= !map_insert(&described, thread->pid);
		describe_space(tasks_space(tasks, thread->pid), tasks_space(known, thread->pid), &trailer, out);
	}
	out->failed |= tasks->failed;
	map_fini(&described);
}
