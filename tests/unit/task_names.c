/* Names that change with time: a JIT's, the kernel's own generated code, and those in a folded journal. */
#include "tests/unit/captures.h"

#include "backend/capture/journal.h"
#include "backend/symbols/jit.h"
#include "backend/symbols/jit_formats.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define BASE 0x10000
#define BYTES 300
#define ENTRIES 60

static struct image *load(image_loader loader, const struct buf *file, size_t size)
{
	static uint64_t key;
	int fd = memfd_create("jit", 0);
	struct image *image;

	check(write(fd, file->data, size) == (ssize_t)size, "cannot write");
	image = image_get(++key, loader, &fd);
	close(fd);
	return image;
}

static void add_dump_header(struct buf *dump)
{
	const uint32_t header[10] = { 0x4a695444, 1, sizeof(header) };

	buf_add(dump, header, sizeof(header));
}

/* Entry number N is made at time N. If `moved` is not 0, the entry is a move of that one. */
static void add_dump_entry(struct buf *dump, uint64_t number, uint64_t start, uint64_t size, uint64_t moved)
{
	const uint64_t load_words[] = { number, 0, start, start, size, number };
	const uint64_t move_words[] = { number, 0, start, 0, start, size, moved };
	const char *name = text("f%" PRIu64, number);

	buf_u32(dump, moved != 0);
	buf_u32(dump, (uint32_t)(8 + (moved ? sizeof(move_words) : sizeof(load_words) + strlen(name) + 1 + size)));
	if (moved) {
		buf_add(dump, move_words, sizeof(move_words));
		return;
	}
	buf_add(dump, load_words, sizeof(load_words));
	buf_add(dump, name, strlen(name) + 1);
	buf_fill(dump, 'x', size);
}

static void assert_entry(const char *name, uint64_t number)
{
	assert_same(name ? name : "f0", text("f%" PRIu64, number));
}

UnitTest(task_names, later_jit_entries_cover_earlier_ones_from_their_own_time_on)
{
	for (int round = 0; round < 10; round++) {
		uint64_t model[ENTRIES + 1][BYTES] = { 0 };
		struct image *from_map, *from_dump;
		SCOPED_BUF(map);
		SCOPED_BUF(dump);

		add_dump_header(&dump);
		for (uint64_t i = 1; i <= ENTRIES; i++) {
			uint64_t start = random_below(BYTES), size = 1 + random_below(min_u64(BYTES - start, 40));
			uint64_t moved = i % 10 ? 0 : i - 5, name = moved ? moved : i;

			buf_printf(&map, "%" PRIx64 " %" PRIx64 " f%" PRIu64 "%s\n", BASE + start, size, name,
				   i % 2 ? "\r" : "");
			add_dump_entry(&dump, i, BASE + start, size, moved);
			for (uint64_t at = 0; at < BYTES; at++)
				model[i][at] = at - start < size ? name : model[i - 1][at];
		}
		from_map = load(jit_load_map, &map, map.size);
		from_dump = load(jit_load_dump, &dump, dump.size);
		for (uint64_t at = 0; at < BYTES; at++) {
			uint64_t time = 1 + random_below(ENTRIES);

			assert_entry(jit_name(from_map, BASE + at, 0), model[ENTRIES][at]);
			assert_entry(jit_name(from_dump, BASE + at, 0), model[ENTRIES][at]);
			if (model[time][at])
				assert_entry(jit_name(from_dump, BASE + at, time), model[time][at]);
		}
		image_put(from_map);
		image_put(from_dump);
	}
}

UnitTest(task_names, a_jitdump_that_is_cut_short_gives_its_whole_entries)
{
	size_t first_end;
	SCOPED_BUF(dump);

	add_dump_header(&dump);
	add_dump_entry(&dump, 1, BASE, 8, 0);
	first_end = dump.size;
	add_dump_entry(&dump, 2, BASE, 8, 0);
	for (size_t size = 0; size <= dump.size; size++) {
		struct image *image = load(jit_load_dump, &dump, size);

		assert_entry(jit_name(image, BASE, 0), (uint64_t)(size >= first_end) + (size == dump.size));
		image_put(image);
	}
}

UnitTest(task_names, each_of_many_jits_is_looked_for_once)
{
	enum { PROCESSES = 1000, BEYOND_ANY_PID = 1 << 23 };
	struct capture *capture = capture_with_lanes(1, MIB, 0);
	struct tasks tasks = { .sample_ns = 1 };
	struct jits jits = { 0 };

	for (uint32_t i = 0; i < 5 * PROCESSES; i++)
		jits_lookup(&jits, capture, &tasks, BEYOND_ANY_PID + i % PROCESSES, NULL, BASE,
			    &(struct location){ 0 });
	assert_number(jits.looks, ==, PROCESSES);
	jits_fini(&jits);
	capture_put(capture);
}

#define PROGRAM_AT 0xffffffffc0001000

static void add_ksymbol(struct tasks *tasks, const char *name, uint16_t flags)
{
	struct ksymbol_record record = {
		{ .type = PERF_RECORD_KSYMBOL }, PROGRAM_AT, 64, PERF_RECORD_KSYMBOL_TYPE_BPF, flags
	};
	SCOPED_BUF(records);

	record_add(&records, &record, sizeof(record), name, &(struct live_trailer){ 0 });
	tasks_replay(tasks, &records);
}

static const char *kernel_name(struct symbols *symbols, const struct tasks *tasks, uint64_t address)
{
	struct location location;

	check(!symbols_lookup(symbols, tasks, 1, address, &location), "no memory");
	return location.symbol ? text("%s %s", location.symbol, location.dso) : "-";
}

UnitTest(task_names, a_bpf_program_is_named_for_as_long_as_it_is_loaded)
{
	struct capture *capture = capture_with_lanes(1, MIB, 0);
	struct symbols *symbols = symbols_new(capture);
	struct tasks tasks = { 0 }, copy = { 0 };
	SCOPED_BUF(records);

	add_ksymbol(&tasks, "made_up_first", 0);
	assert_same(kernel_name(symbols, &tasks, PROGRAM_AT + 63), "made_up_first [bpf]");
	assert_lacks(kernel_name(symbols, &tasks, PROGRAM_AT + 64), "made_up");
	add_ksymbol(&tasks, "made_up_first", PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER);
	assert_lacks(kernel_name(symbols, &tasks, PROGRAM_AT), "made_up");
	add_ksymbol(&tasks, "made_up_second", 0);
	assert_same(kernel_name(symbols, &tasks, PROGRAM_AT), "made_up_second [bpf]");
	tasks_describe(&tasks, NULL, &(struct live_trailer){ 0 }, &records);
	tasks_replay(&copy, &records);
	assert_same(kernel_name(symbols, &copy, PROGRAM_AT), "made_up_second [bpf]");
	symbols_free(symbols);
	tasks_fini(&copy);
	tasks_fini(&tasks);
	capture_put(capture);
}

/* A sampled thread gets a name and a library at time 10. At 20 one of them is replaced. */
static void assert_fold_keeps_times(bool renames)
{
	struct live_trailer who = { 7, 7, .time = 10 };
	struct tasks early = { 0 }, late = { 0 };
	struct journal journal;
	uint64_t harmed = 0;
	SCOPED_BUF(records);

	check(!journal_init(&journal), "no memory");
	journal.limit = 4 * KIB;
	journal_note_seen(&journal, who.tid, 15);
	add_comm(&records, "early", false, &who);
	add_mmap(&records, "/early", BASE, 0x1000, 0, &who);
	who.time = 20;
	if (renames)
		add_comm(&records, "late", false, &who);
	else
		add_mmap(&records, "/late", BASE, 0x1000, 0, &who);
	for (uint64_t seq = 1; !journal.batches.count || !journal.batches.items[0].is_base; seq++) {
		check(seq < 10000 && !journal_append(&journal, seq, 100 + seq, records.data, records.size), "no fold");
		records.size = 0;
		harmed = journal_compact(&journal, 1, 0);
	}
	assert_number(harmed, ==, 20);
	record_each(record, journal.bytes.data, journal.bytes.size)
		if (record_trailer(record).time <= 15)
			tasks_apply(&early, record, 0);
	tasks_replay(&late, &journal.bytes);
	assert_same(tasks_thread(&early, 7)->comm, renames ? "" : "early");
	assert_same(tasks_thread(&late, 7)->comm, renames ? "late" : "early");
	assert_number(space_find(tasks_space(&early, 7), BASE) != NULL, ==, renames);
	/* This time decides which build of the file is meant. */
	assert_number(space_find(tasks_space(&late, 7), BASE)->file->time_ns, ==, renames ? 10 : 20);
	tasks_fini(&early);
	tasks_fini(&late);
	journal_fini(&journal);
}

UnitTest(task_names, a_fold_gives_no_later_name_to_an_earlier_sample_and_reports_what_it_forgot)
{
	assert_fold_keeps_times(true);
	assert_fold_keeps_times(false);
}
