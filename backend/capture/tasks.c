#include "backend/capture/tasks.h"

#include <fnmatch.h>
#include <linux/mman.h>

static void *find_or_add(struct tasks *tasks, struct map *map, uint32_t id, size_t size)
{
	void *item = map_pointer(map, id);

	item = item ? item : map_add_zeroed(map, id, size);
	tasks->failed |= !item;
	return item;
}

static void thread_forget(struct tasks *tasks, struct thread *thread)
{
	struct process *process = map_pointer(&tasks->processes, thread->pid);

	if (process && !--process->threads) {
		map_remove(&tasks->processes, thread->pid);
		space_put(process->space);
		free(process);
	}
	map_remove(&tasks->threads, thread->tid);
	free(thread);
}

static struct thread *thread_of(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct thread *thread = map_pointer(&tasks->threads, tid);
	struct process *process;

	if (thread && thread->pid == pid)
		return thread;
	if (thread)
		thread_forget(tasks, thread);
	process = find_or_add(tasks, &tasks->processes, pid, sizeof(*process));
	thread = process ? find_or_add(tasks, &tasks->threads, tid, sizeof(*thread)) : NULL;
	if (thread) {
		*thread = (struct thread){ .pid = pid, .tid = tid };
		process->threads++;
	}
	return thread;
}

/* A copy of `model` with a path. NULL without memory. */
static struct mapped_file *file_new(const struct mapped_file *model, const uint8_t *path, size_t longest)
{
	size_t length = strnlen((const char *)path, longest);
	struct mapped_file *file = calloc(1, sizeof(*file) + length + 1);

	if (!file)
		return NULL;
	*file = *model;
	file->refs = 1;
	memcpy(file->path, path, length);
	file->key = hash_bytes(file->path, length, hash_bytes(&file->identity, sizeof(file->identity), 0));
	return file;
}

/* Whether the range holds code of some other file. A JIT that maps its own memory again changes no name. */
static bool holds_other_code(const struct space *space, uint64_t start, uint64_t end, const struct mapped_file *file)
{
	for (const struct mapping *old = space_from(space, start); old && old->start < end;
	     old = space_from(space, old->end))
		if (old->file->key != file->key && !(old->file->misc & PERF_RECORD_MISC_MMAP_DATA))
			return true;
	return false;
}

/* A JIT announces its jitdump file by mapping it. */
static void note_jitdump(struct space *space, struct mapped_file *file)
{
	const char *name = strrchr(file->path, '/');

	if (!name || !has_prefix(name, "/jit-") || fnmatch("/jit-[0-9]*.dump", name, 0))
		return;
	mapped_file_put(space->jitdump);
	space->jitdump = file;
	file->refs++;
}

static void apply_mmap(struct tasks *tasks, const uint8_t *bytes, size_t fixed, uint64_t time_ns)
{
	struct mmap_record record = { .protection = PROT_READ | PROT_EXEC, .flags = MAP_PRIVATE };
	struct mapped_file *file;
	struct process *process;
	uint64_t end;

	memcpy(&record, bytes, fixed);
	end = record.start + record.length < record.start ? UINT64_MAX : record.start + record.length;
	if ((record.header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
		record.pid = record.tid = NO_PID;
	if (end == record.start || !thread_of(tasks, record.pid, record.tid))
		return;
	process = map_pointer(&tasks->processes, record.pid);
	file = file_new(&(struct mapped_file){ .misc = record.header.misc,
					       .protection = record.protection,
					       .flags = record.flags,
					       .pid = record.pid,
					       .born_ns = process->born_ns,
					       .time_ns = time_ns,
					       .identity = record.identity },
			bytes + fixed, record.header.size - fixed);
	if (file && space_own(&process->space)) {
		tasks->replacements += holds_other_code(process->space, record.start, end, file);
		tasks->failed |= !space_map(process->space, (struct mapping){ record.start, end, record.offset, file });
		process->space->version = ++tasks->versions;
		note_jitdump(process->space, file);
	} else {
		tasks->failed = true;
	}
	mapped_file_put(file);
}

/* Readers keep the kernel's names and code for as long as its space's version stands. False without memory. */
static bool change_kernel(struct tasks *tasks, uint64_t time_ns)
{
	struct process *kernel = thread_of(tasks, NO_PID, NO_PID) ? map_pointer(&tasks->processes, NO_PID) : NULL;

	if (!kernel || !space_own(&kernel->space)) {
		tasks->failed = true;
		return false;
	}
	kernel->space->version = ++tasks->versions;
	tasks->kernel_changed_ns = max_u64(tasks->kernel_changed_ns, time_ns);
	return true;
}

static void apply_ksymbol(struct tasks *tasks, const uint8_t *bytes, uint64_t time_ns)
{
	struct ksymbol_record record;
	struct mapped_file *file;
	uint64_t end;

	memcpy(&record, bytes, sizeof(record));
	end = record.start + record.length;
	if (end <= record.start || !change_kernel(tasks, time_ns))
		return;
	file = file_new(&(struct mapped_file){ .flags = record.type, .pid = NO_PID, .time_ns = time_ns },
			bytes + sizeof(record), record.header.size - sizeof(record));
	if (!file || !space_own(&tasks->kernel_code)) {
		tasks->failed = true;
	} else if (record.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) {
		tasks->replacements += space_find(tasks->kernel_code, record.start) != NULL;
		tasks->failed |= !space_unmap(tasks->kernel_code, record.start, end);
	} else {
		tasks->failed |= !space_map(tasks->kernel_code, (struct mapping){ record.start, end, 0, file });
	}
	mapped_file_put(file);
}

static void begin_process(struct tasks *tasks, uint32_t pid, struct space *space, uint64_t time_ns)
{
	struct process *process = map_pointer(&tasks->processes, pid);

	if (space)
		space->refs++;
	space_put(process->space);
	process->space = space;
	process->born_ns = time_ns;
}

static void apply_comm(struct tasks *tasks, const uint8_t *bytes, uint64_t time_ns)
{
	const char *name = (const char *)bytes + sizeof(struct comm_record);
	struct comm_record record;
	struct thread *thread;
	char comm[sizeof(thread->comm)] = "";

	memcpy(&record, bytes, sizeof(record));
	thread = thread_of(tasks, record.pid, record.tid);
	if (!thread)
		return;
	memcpy(comm, name, strnlen(name, min_u64(record.header.size - sizeof(record), sizeof(comm) - 1)));
	if (strcmp(comm, thread->comm) != 0) {
		tasks->replacements += thread->comm[0] != '\0';
		thread->named_ns = time_ns;
		memcpy(thread->comm, comm, sizeof(comm));
	}
	thread->exited = false;
	if (record.header.misc & PERF_RECORD_MISC_COMM_EXEC)
		begin_process(tasks, record.pid, NULL, time_ns);
}

static void apply_fork(struct tasks *tasks, const struct task_record *record)
{
	struct thread *child = thread_of(tasks, record->pid, record->tid);
	const struct thread *parent = tasks_thread(tasks, record->ptid);
	const struct process *origin = map_pointer(&tasks->processes, record->ppid);

	if (!child)
		return;
	child->exited = false;
	child->named_ns = record->time;
	if (parent && parent != child)
		memcpy(child->comm, parent->comm, sizeof(child->comm));
	/* perf marks the forks that it makes up for running processes, whose own mappings follow. */
	if (record->pid == record->tid && record->pid != record->ppid &&
	    !(record->header.misc & PERF_RECORD_MISC_FORK_EXEC))
		begin_process(tasks, record->pid, origin ? origin->space : NULL, record->time);
}

static void apply_exit(struct tasks *tasks, const struct task_record *record)
{
	uint32_t *slot = &tasks->exits[tasks->exit_count % REMEMBERED_EXITS];
	struct thread *thread = map_pointer(&tasks->threads, record->tid), *oldest;

	if (!thread || thread->exited)
		return;
	oldest = tasks->exit_count++ >= REMEMBERED_EXITS ? map_pointer(&tasks->threads, *slot) : NULL;
	if (oldest && oldest->exited)
		thread_forget(tasks, oldest);
	thread->exited = true;
	*slot = record->tid;
}

void tasks_apply(struct tasks *tasks, const uint8_t *record, uint64_t time_ns)
{
	struct perf_event_header header = record_header(record);
	struct task_record task = { 0 };

	if (header.type == PERF_RECORD_MMAP && header.size > offsetof(struct mmap_record, identity)) {
		apply_mmap(tasks, record, offsetof(struct mmap_record, identity), time_ns);
	} else if (header.type == PERF_RECORD_MMAP2 && header.size > sizeof(struct mmap_record)) {
		apply_mmap(tasks, record, sizeof(struct mmap_record), time_ns);
	} else if (header.type == PERF_RECORD_COMM && header.size > sizeof(struct comm_record)) {
		apply_comm(tasks, record, time_ns);
	} else if (header.type == PERF_RECORD_KSYMBOL && header.size > sizeof(struct ksymbol_record)) {
		apply_ksymbol(tasks, record, time_ns);
	} else if (header.type == PERF_RECORD_TEXT_POKE) {
		/* The bytes are for code_history.c, which also knows the patches that are yet to come. */
		tasks->replacements += change_kernel(tasks, time_ns);
	} else if ((header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT) &&
		   header.size >= sizeof(task)) {
		memcpy(&task, record, sizeof(task));
		(header.type == PERF_RECORD_FORK ? apply_fork : apply_exit)(tasks, &task);
	}
}

void tasks_replay(struct tasks *tasks, const struct buf *records)
{
	tasks->failed |= records->failed;
	record_each(record, records->data, records->failed ? 0 : records->size)
		tasks_apply(tasks, record, record_trailer(record).time);
}

void tasks_fini(struct tasks *tasks)
{
	map_each(slot, &tasks->threads)
		free(slot->pointer);
	map_each(slot, &tasks->processes) {
		space_put(((struct process *)slot->pointer)->space);
		free(slot->pointer);
	}
	space_put(tasks->kernel_code);
	tasks->kernel_code = NULL;
	map_fini(&tasks->threads);
	map_fini(&tasks->processes);
}

const struct thread *tasks_thread(const struct tasks *tasks, uint32_t tid)
{
	return tasks ? map_pointer(&tasks->threads, tid) : NULL;
}

const struct space *tasks_space(const struct tasks *tasks, uint32_t pid)
{
	const struct process *process = tasks ? map_pointer(&tasks->processes, pid) : NULL;

	return process ? process->space : NULL;
}
