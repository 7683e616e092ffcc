#include "backend/capture/tasks.h"

#include <linux/mman.h>

static void file_put(struct mapped_file *file)
{
	if (!--file->refs)
		free(file);
}

static void space_put(struct space *space)
{
	if (!space || --space->refs)
		return;
	vec_each(mapping, &space->mappings)
		file_put(mapping->file);
	vec_fini(&space->mappings);
	free(space);
}

/* The index of the first mapping that ends after the address. */
static size_t space_search(const struct space *space, uint64_t address)
{
	return vec_bisect(&space->mappings, end, <=, address);
}

const struct mapping *space_find(const struct space *space, uint64_t address)
{
	size_t i = space ? space_search(space, address) : 0;

	return space && i < space->mappings.count && space->mappings.items[i].start <= address
		       ? &space->mappings.items[i]
		       : NULL;
}

/* The process's own space, with room for one mapping to split another. */
static struct space *space_for_change(struct process *process)
{
	struct space *shared = process->space, *own;

	if (shared && shared->refs == 1)
		return vec_reserve(&shared->mappings, 2) ? shared : NULL;
	own = calloc(1, sizeof(*own));
	if (!own || !vec_reserve(&own->mappings, (shared ? shared->mappings.count : 0) + 2)) {
		free(own);
		return NULL;
	}
	own->refs = 1;
	for (size_t i = 0; shared && i < shared->mappings.count; i++) {
		own->mappings.items[own->mappings.count++] = shared->mappings.items[i];
		shared->mappings.items[i].file->refs++;
	}
	space_put(shared);
	return process->space = own;
}

/* The kernel reports no unmapping: a new mapping displaces whatever it overlaps. */
static void space_map(struct space *space, struct mapping added)
{
	struct mapping *items = space->mappings.items, pieces[3];
	size_t first = space_search(space, added.start), last = first, count = 0;

	while (last < space->mappings.count && items[last].start < added.end)
		last++;
	if (last > first && items[first].start < added.start) {
		pieces[count] = items[first];
		pieces[count++].end = added.start;
	}
	pieces[count++] = added;
	if (last > first && items[last - 1].end > added.end) {
		pieces[count] = items[last - 1];
		pieces[count].offset += added.end - pieces[count].start;
		pieces[count++].start = added.end;
	}
	for (size_t i = 0; i < count; i++)
		pieces[i].file->refs++;
	for (size_t i = first; i < last; i++)
		file_put(items[i].file);
	memmove(items + first + count, items + last, (space->mappings.count - last) * sizeof(*items));
	memcpy(items + first, pieces, count * sizeof(*items));
	space->mappings.count += count - (last - first);
}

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

static void set_space(struct tasks *tasks, uint32_t pid, struct space *space)
{
	struct process *process = map_pointer(&tasks->processes, pid);

	if (space)
		space->refs++;
	space_put(process->space);
	process->space = space;
}

static void apply_mmap(struct tasks *tasks, const uint8_t *bytes, size_t fixed, uint64_t time_ns)
{
	struct mmap_record record = { .protection = PROT_READ | PROT_EXEC, .flags = MAP_PRIVATE };
	size_t length = strnlen((const char *)bytes + fixed, record_header(bytes).size - fixed);
	struct mapped_file *file;
	struct space *space;
	uint64_t end;

	memcpy(&record, bytes, fixed);
	end = record.start + record.length < record.start ? UINT64_MAX : record.start + record.length;
	if ((record.header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
		record.pid = record.tid = NO_PID;
	if (end == record.start || !thread_of(tasks, record.pid, record.tid))
		return;
	space = space_for_change(map_pointer(&tasks->processes, record.pid));
	file = space ? calloc(1, sizeof(*file) + length + 1) : NULL;
	if (!file) {
		tasks->failed = true;
		return;
	}
	*file = (struct mapped_file){ .refs = 1,
				      .misc = record.header.misc,
				      .protection = record.protection,
				      .flags = record.flags,
				      .pid = record.pid,
				      .time_ns = time_ns,
				      .identity = record.identity };
	memcpy(file->path, bytes + fixed, length);
	file->key = hash_bytes(file->path, length, hash_bytes(&file->identity, sizeof(file->identity), 0));
	space_map(space, (struct mapping){ record.start, end, record.offset, file });
	space->version = ++tasks->versions;
	file_put(file);
}

static void apply_comm(struct tasks *tasks, const uint8_t *bytes)
{
	const char *name = (const char *)bytes + sizeof(struct comm_record);
	struct comm_record record;
	struct thread *thread;

	memcpy(&record, bytes, sizeof(record));
	thread = thread_of(tasks, record.pid, record.tid);
	if (!thread)
		return;
	memset(thread->comm, 0, sizeof(thread->comm));
	memcpy(thread->comm, name, strnlen(name, min_u64(record.header.size - sizeof(record), 15)));
	thread->exited = false;
	if (record.header.misc & PERF_RECORD_MISC_COMM_EXEC)
		set_space(tasks, record.pid, NULL);
}

static void apply_fork(struct tasks *tasks, const struct task_record *record)
{
	struct thread *child = thread_of(tasks, record->pid, record->tid);
	const struct thread *parent = tasks_thread(tasks, record->ptid);
	const struct process *origin = map_pointer(&tasks->processes, record->ppid);

	if (!child)
		return;
	child->exited = false;
	if (parent && parent != child)
		memcpy(child->comm, parent->comm, sizeof(child->comm));
	/* perf marks the forks that it makes up for running processes, whose own mappings follow. */
	if (record->pid == record->tid && record->pid != record->ppid &&
	    !(record->header.misc & PERF_RECORD_MISC_FORK_EXEC))
		set_space(tasks, record->pid, origin ? origin->space : NULL);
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
		apply_comm(tasks, record);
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
