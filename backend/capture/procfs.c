/* The kernel reports only changes, so what was there before a capture is read from /proc. */
#include "backend/capture/tasks.h"
#include "files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

static const struct live_trailer no_trailer;

static void add_threads(struct buf *records, uint32_t pid, bool *failed)
{
	SCOPED_NAMES(tids);
	SCOPED_BUF(comm);

	*failed |= dir_list(AT_FDCWD, &tids, "/proc/%u/task", pid) == -ENOMEM;
	vec_each(tid, &tids) {
		struct comm_record record = { { .type = PERF_RECORD_COMM }, pid, (uint32_t)strtoul(*tid, NULL, 10) };

		comm.size = 0;
		if (file_read(AT_FDCWD, &comm, "/proc/%u/task/%s/comm", pid, *tid) || !comm.size)
			continue;
		comm.data[comm.size - 1] = '\0';
		record_add(records, &record, sizeof(record), comm.data, &no_trailer);
	}
	*failed |= comm.failed;
}

/* One line of /proc/PID/maps: START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH */
static void add_mapping(struct buf *records, uint32_t pid, char *line, bool data)
{
	struct mmap_record record = { { PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, 0 }, .pid = pid, .tid = pid };
	const char *permissions;

	record.start = strtoull(line, &line, 16);
	if (*line != '-')
		return;
	record.length = strtoull(line + 1, &line, 16) - record.start;
	permissions = take_word(&line);
	if (strlen(permissions) != 4 || (permissions[2] != 'x' && !(data && strchr(line, '/'))))
		return;
	record.header.misc |= permissions[2] == 'x' ? 0 : PERF_RECORD_MISC_MMAP_DATA;
	record.protection = (permissions[2] == 'x' ? PROT_EXEC : 0) | (permissions[0] == 'r' ? PROT_READ : 0) |
			    (permissions[1] == 'w' ? PROT_WRITE : 0);
	record.flags = permissions[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	record.offset = strtoull(line, &line, 16);
	record.identity.major = (uint32_t)strtoul(line, &line, 16);
	record.identity.minor = (uint32_t)strtoul(line + (*line == ':'), &line, 16);
	record.identity.inode = strtoull(line, &line, 10);
	line += strspn(line, " ");
	record_add(records, &record, sizeof(record), *line ? line : "//anon", &no_trailer);
}

void tasks_load_process(struct tasks *tasks, uint32_t pid)
{
	SCOPED_BUF(records);
	SCOPED_BUF(maps);

	add_threads(&records, pid, &tasks->failed);
	if (!file_read(AT_FDCWD, &maps, "/proc/%u/maps", pid))
		for (char *rest = maps.data, *line; (line = strsep(&rest, "\n"));)
			add_mapping(&records, pid, line, tasks->loads_data);
	tasks->failed |= maps.failed;
	tasks_replay(tasks, &records);
}

void tasks_load_all(struct tasks *tasks)
{
	SCOPED_NAMES(names);
	uint64_t pid;

	tasks->failed |= dir_list(AT_FDCWD, &names, "/proc") != 0;
	vec_each(name, &names)
		if (parse_u64(*name, &pid))
			tasks_load_process(tasks, (uint32_t)pid);
}

static uint64_t kernel_text;

/* _text comes early, and the rest of the file is slow to produce. */
static void find_kernel_text(void)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	char line[600];

	while (file && fgets(line, sizeof(line), file)) {
		if (strstr(line, " _text\n") || strstr(line, " _stext\n"))
			kernel_text = strtoull(line, NULL, 16);
		if (strstr(line, " _text\n") || (kernel_text && strtoull(line, NULL, 16) > kernel_text))
			break;
	}
	if (file)
		fclose(file);
}

static void add_kernel_mapping(struct buf *records, const char *name, uint64_t start, uint64_t length, uint64_t offset)
{
	struct mmap_record record = {
		{ PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, 0 }, NO_PID, 0, start, length, .offset = offset,
	};

	if (start)
		record_add(records, &record, offsetof(struct mmap_record, identity), name, &no_trailer);
}

void tasks_load_kernel(struct tasks *tasks)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	uint64_t text_end = UINT64_MAX;
	SCOPED_BUF(records);
	SCOPED_BUF(modules);

	pthread_once(&once, find_kernel_text);
	file_read(AT_FDCWD, &modules, "/proc/modules");
	/* NAME SIZE USES USERS STATE ADDRESS */
	for (char *rest = modules.size ? modules.data : NULL, *line; (line = strsep(&rest, "\n"));) {
		const char *address = strstr(line, " 0x");
		uint64_t start = address ? strtoull(address, NULL, 16) : 0;
		char name[80];

		snprintf(name, sizeof(name), "[%s]", take_word(&line));
		add_kernel_mapping(&records, name, start, strtoull(line, NULL, 10), 0);
		if (start > kernel_text)
			text_end = min_u64(text_end, start);
	}
	add_kernel_mapping(&records, KERNEL_MAP_NAME "_text", kernel_text, text_end - kernel_text, kernel_text);
	tasks_replay(tasks, &records);
}
