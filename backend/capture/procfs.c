/* The kernel reports only changes, so what was there before a capture is read from /proc. */
#include "backend/capture/tasks.h"
#include "files.h"
#include "resident.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

static const struct live_trailer no_trailer;

static void add_threads(struct buf *records, uint32_t pid, const name_list *tids, bool *failed)
{
	SCOPED_BUF(comm);

	vec_each(tid, tids) {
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

	RANKED(RANK_CAPTURE);
	tasks->failed = tasks->failed || resident_admit(0);
	if (tasks->failed)
		return;
	SCOPED_NAMES(tids);

	tasks->failed |= dir_list(AT_FDCWD, &tids, "/proc/%u/task", pid) == -ENOMEM;
	add_threads(&records, pid, &tids, &tasks->failed);
	/* A thread that has exited shows no mappings, and the main one may exit long before the others. */
	vec_each(tid, &tids) {
		maps.size = 0;
		if (file_read(AT_FDCWD, &maps, "/proc/%u/task/%s/maps", pid, *tid) || !maps.size)
			continue;
		for (char *rest = maps.data, *line; (line = strsep(&rest, "\n"));)
			add_mapping(&records, pid, line, tasks->loads_data);
		break;
	}
	tasks->failed |= maps.failed;
	records_identify_vdso(&records);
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

static struct kernel_text running_text;

/*
 * perf looks the symbol up by name, so it must be one that the list has. On arm64, _text lies before the code, and
 * is listed only with CONFIG_KALLSYMS_ALL. Both come early, and the rest of the file is slow to produce.
 */
static void find_kernel_text(void)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	char line[600];

	while (file && fgets(line, sizeof(line), file)) {
		uint64_t address = strtoull(line, NULL, 16);

		if (strstr(line, " _text\n")) {
			running_text = (struct kernel_text){ "_text", address };
			break;
		}
		if (strstr(line, " _stext\n"))
			running_text = (struct kernel_text){ "_stext", address };
		if (running_text.address && address > running_text.address)
			break;
	}
	if (file)
		fclose(file);
}

struct kernel_part {
	uint64_t start, size, offset;
	char name[80];
};

static int compare_parts(const void *a, const void *b)
{
	return compare_u64(((const struct kernel_part *)a)->start, ((const struct kernel_part *)b)->start);
}

/* One line of /proc/modules: NAME SIZE USES USERS STATE ADDRESS */
static struct kernel_part module_of(char *line)
{
	const char *address = strstr(line, " 0x");
	struct kernel_part part = { .start = address ? strtoull(address, NULL, 16) : 0 };

	snprintf(part.name, sizeof(part.name), "[%s]", take_word(&line));
	part.size = strtoull(line, NULL, 10);
	return part;
}

void tasks_map_kernel(struct tasks *tasks, struct kernel_text text, char *modules)
{
	struct kernel_part part = { .start = text.address, .size = UINT64_MAX - text.address, .offset = text.address };
	VEC(struct kernel_part) parts = { 0 };
	SCOPED_BUF(records);

	/* Those who may not know an address are shown 0. */
	if (part.start) {
		snprintf(part.name, sizeof(part.name), KERNEL_MAP_NAME "%s", text.symbol);
		records.failed |= !vec_push(&parts, part);
	}
	for (char *line; (line = strsep(&modules, "\n"));) {
		part = module_of(line);
		records.failed |= part.start && !vec_push(&parts, part);
	}
	/* Since Linux 6.4 a module's size includes its data, which lies elsewhere, so each ends at the next. */
	vec_sort(&parts, compare_parts);
	vec_each(each, &parts) {
		uint64_t room = (each == vec_last(&parts) ? UINT64_MAX : each[1].start) - each->start;
		struct mmap_record record = { .header = { PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, 0 },
					      .pid = NO_PID,
					      .start = each->start,
					      .length = min_u64(each->size, room),
					      .offset = each->offset };

		record_add(&records, &record, offsetof(struct mmap_record, identity), each->name, &no_trailer);
	}
	vec_fini(&parts);
	tasks_replay(tasks, &records);
}

void tasks_load_kernel(struct tasks *tasks)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	SCOPED_BUF(modules);

	pthread_once(&once, find_kernel_text);
	file_read(AT_FDCWD, &modules, "/proc/modules");
	tasks->failed |= modules.failed;
	tasks_map_kernel(tasks, running_text, modules.size && !modules.failed ? modules.data : NULL);
}
