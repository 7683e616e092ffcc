/* Threads and address spaces, against a model that has an entry for every page. */
#include "tests/unit/captures.h"

#include "backend/capture/tasks.h"

#define PROCESSES 6
#define PAGES 48
#define PAGE ((uint64_t)4096)

static struct modelled {
	const char *comm;
	struct {
		const char *path;
		uint64_t offset;
	} pages[PAGES];
} model[PROCESSES + 1];

static void map_randomly(struct modelled *process, const char *path, const struct live_trailer *who, struct buf *out)
{
	uint64_t first = random_below(PAGES), count = 1 + random_below(min_u64(PAGES - first, 16));
	uint64_t offset = PAGE * random_below(100);

	add_mmap(out, path, first * PAGE, count * PAGE, offset, who);
	for (uint64_t i = 0; i < count; i++) {
		process->pages[first + i].path = path;
		process->pages[first + i].offset = offset + i * PAGE;
	}
}

static void change_randomly(struct tasks *tasks, int step)
{
	uint32_t pid = 1 + (uint32_t)random_below(PROCESSES), parent = 1 + pid % PROCESSES;
	const struct live_trailer who = { pid, pid, .time = 0 };
	uint64_t choice = random_below(20);
	SCOPED_BUF(records);

	if (!choice || !model[pid].comm) {
		model[pid] = (struct modelled){ .comm = text("c%d", step) };
		add_comm(&records, model[pid].comm, true, &who);
	} else if (choice == 1 && model[parent].comm) {
		model[pid] = model[parent];
		add_task(&records, PERF_RECORD_EXIT, parent, &who);
		add_task(&records, PERF_RECORD_FORK, parent, &who);
	} else {
		map_randomly(&model[pid], text("/f%d", step), &who, &records);
	}
	tasks_replay(tasks, &records);
}

static void assert_as_modelled(const struct tasks *tasks)
{
	for (uint32_t pid = 1; pid <= PROCESSES; pid++) {
		if (model[pid].comm)
			check(!strcmp(tasks_thread(tasks, pid)->comm, model[pid].comm), "%u has the wrong name", pid);
		for (uint64_t page = 0; page < PAGES; page++) {
			const struct mapping *found =
				space_find(tasks_space(tasks, pid), page * PAGE + random_below(2) * (PAGE - 1));
			const char *path = model[pid].pages[page].path;

			check(found && path ? !strcmp(found->file->path, path) : !found && !path,
			      "a page has the wrong file");
			if (found)
				assert_hex(found->offset + page * PAGE - found->start, model[pid].pages[page].offset);
		}
	}
}

UnitTest(tasks, mappings_follow_mmap_fork_and_exec)
{
	struct tasks tasks = { 0 };

	for (int step = 0; step < 2000; step++) {
		change_randomly(&tasks, step);
		assert_as_modelled(&tasks);
	}
	tasks_fini(&tasks);
}

UnitTest(tasks, a_description_recreates_them_and_repeats_nothing_known)
{
	struct tasks tasks = { 0 };

	for (int step = 0; step < 500; step++) {
		struct tasks copy = { 0 };
		SCOPED_BUF(records);
		SCOPED_BUF(news);

		change_randomly(&tasks, step);
		tasks_describe(&tasks, NULL, &(struct live_trailer){ 0 }, &records);
		tasks_replay(&copy, &records);
		assert_as_modelled(&copy);
		tasks_describe(&tasks, &copy, &(struct live_trailer){ 0 }, &news);
		assert_number(news.size, ==, 0);
		tasks_fini(&copy);
	}
	tasks_fini(&tasks);
}

UnitTest(tasks, only_the_latest_exits_are_remembered)
{
	struct tasks tasks = { 0 };
	uint32_t last = 5 * REMEMBERED_EXITS;

	for (uint32_t pid = 2; pid <= last; pid++) {
		const struct live_trailer who = { pid, pid, .time = 0 };
		SCOPED_BUF(records);

		add_task(&records, PERF_RECORD_FORK, 1, &who);
		add_task(&records, PERF_RECORD_EXIT, 1, &who);
		tasks_replay(&tasks, &records);
	}
	assert_number(tasks.threads.count, ==, REMEMBERED_EXITS);
	assert_number(tasks.processes.count, ==, REMEMBERED_EXITS);
	check(tasks_thread(&tasks, last), "a thread is forgotten at its exit");
	tasks_fini(&tasks);
}

static void assert_kernel_part(const struct tasks *tasks, uint64_t address, const char *name)
{
	const struct mapping *found = space_find(tasks_space(tasks, NO_PID), address);

	assert_same(found ? found->file->path : "nothing", name);
}

/* As from Linux 6.4 on: the newest module first, with sizes that reach over the neighbours' code. */
UnitTest(tasks, a_module_ends_where_the_next_begins)
{
	char modules[] = "nvme 65536 3 - Live 0xffffffffc0050000\n"
			 "ext4 1130496 1 - Live 0xffffffffc0020000 (E)\n"
			 "hidden 4096 0 - Live 0x0000000000000000\n"
			 "below 1048576 0 - Live 0xffffffff80ff0000\n"
			 "big 8388608 2 ext4,nvme, Live 0xffffffffc0000000\n";
	struct tasks tasks = { 0 }, reread = { 0 };
	SCOPED_BUF(records);

	tasks_map_kernel(&tasks, (struct kernel_text){ "_stext", 0xffffffff81000000 }, modules);
	/* These records are what perf.data gets. */
	tasks_describe(&tasks, NULL, &(struct live_trailer){ 0 }, &records);
	tasks_replay(&reread, &records);
	assert_number(tasks_space(&reread, NO_PID)->count, ==, 5);
	assert_kernel_part(&reread, 0xffffffff80ffffff, "[below]");
	assert_kernel_part(&reread, 0xffffffff81000000, "[kernel.kallsyms]_stext");
	assert_kernel_part(&reread, 0xffffffffbfffffff, "[kernel.kallsyms]_stext");
	assert_kernel_part(&reread, 0xffffffffc001ffff, "[big]");
	assert_kernel_part(&reread, 0xffffffffc0020000, "[ext4]");
	assert_kernel_part(&reread, 0xffffffffc004ffff, "[ext4]");
	assert_kernel_part(&reread, 0xffffffffc005ffff, "[nvme]");
	assert_kernel_part(&reread, 0xffffffffc0060000, "nothing");
	tasks_fini(&reread);
	tasks_fini(&tasks);
}
