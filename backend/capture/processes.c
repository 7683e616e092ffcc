#include "backend/capture/processes.h"

#include "files.h"

#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static uint64_t tick_ns(void)
{
	return NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
}

/* PID (NAME) STATE PARENT, 16 fields later the threads, and 2 more the start. The name may hold any character. */
int process_stat(uint32_t pid, struct process_stat *stat)
{
	SCOPED_BUF(text);
	int result = file_read(AT_FDCWD, &text, "/proc/%u/stat", pid);
	const char *name = result || !text.size ? NULL : strchr(text.data, '(');
	char *rest = name ? strrchr(name, ')') : NULL;
	struct timespec boot;

	if (!rest)
		return result ? result : -ESRCH;
	snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(rest - name - 1), name + 1);
	rest += 1 + (rest[1] == ' ');
	stat->zombie = *take_word(&rest) == 'Z';
	stat->parent = (uint32_t)strtoul(take_word(&rest), NULL, 10);
	for (int i = 0; i < 15; i++)
		take_word(&rest);
	stat->threads = (uint32_t)strtoul(take_word(&rest), NULL, 10);
	take_word(&rest);
	stat->start_tick = strtoull(rest, NULL, 10);
	clock_gettime(CLOCK_BOOTTIME, &boot);
	stat->started_ns = (int64_t)(now_ns() - ((uint64_t)boot.tv_sec * NS_PER_S + (uint64_t)boot.tv_nsec) +
				     stat->start_tick * tick_ns()) +
			   realtime_offset_ns();
	return 0;
}

static uint32_t living_thread(uint32_t pid)
{
	SCOPED_NAMES(tids);
	uint64_t tid;

	dir_list(AT_FDCWD, &tids, "/proc/%u/task", pid);
	vec_each(name, &tids)
		if (parse_u64(*name, &tid) && tid != pid)
			return (uint32_t)tid;
	return pid;
}

int process_facts(uint32_t pid, struct process_facts *facts)
{
	struct process_stat stat = { 0 };
	int result = process_stat(pid, &stat);
	SCOPED_BUF(status);
	const char *uids;
	char *rest;

	if (result)
		return result;
	facts->living_tid = stat.zombie ? living_thread(pid) : pid;
	facts->started_ns = stat.started_ns;
	result = file_read(AT_FDCWD, &status, "/proc/%u/status", facts->living_tid);
	uids = result ? NULL : keyed_value(status.data, "Uid");
	if (!uids)
		return result ? result : -ESRCH;
	/* The real, effective, saved and filesystem ids. */
	facts->real_uid = (uid_t)strtoul(uids, &rest, 10);
	for (int i = 0; i < 3; i++)
		facts->file_uid = (uid_t)strtoul(rest, &rest, 10);
	thread_namespaces(pid, &facts->own_pid);
	return 0;
}

/* An orphan goes to an ancestor, so it cannot be told from that ancestor's own children, and both are taken. */
static void add_with_ancestors(struct map *family, uint32_t pid, bool *failed)
{
	for (struct process_stat stat = { 0 }; pid && !map_find(family, pid) && !process_stat(pid, &stat);
	     pid = stat.parent)
		*failed |= !map_insert(family, pid);
}

void tasks_load_offspring(struct tasks *tasks, uint64_t since_ns)
{
	int64_t since = (int64_t)(since_ns - tick_ns()) + realtime_offset_ns();
	struct map family = { 0 }, young = { 0 }; /* the latter from a pid to its parent */
	struct process_stat stat = { 0 };
	SCOPED_NAMES(names);
	uint64_t pid;

	map_each(slot, &tasks->processes)
		add_with_ancestors(&family, (uint32_t)slot->key, &tasks->failed);
	tasks->failed |= dir_list(AT_FDCWD, &names, "/proc") != 0;
	vec_each(name, &names)
		if (parse_u64(*name, &pid) && !map_find(&family, pid) && !process_stat((uint32_t)pid, &stat) &&
		    stat.started_ns >= since)
			tasks->failed |= !map_set_number(&young, pid, stat.parent);
	map_each(slot, &young) {
		const struct map_slot *eldest = slot, *parent;

		/* The count guards against a loop, which pids that were used again could make. */
		for (size_t i = 0; i < young.count && (parent = map_find(&young, eldest->number)); i++)
			eldest = parent;
		if (map_find(&family, eldest->number))
			tasks_load_process(tasks, (uint32_t)slot->key);
	}
	map_fini(&family);
	map_fini(&young);
}
