/* Source lines and inlined frames, against addr2line on every instruction of optimised programs. */
#include "tests/unit/captures.h"

#include "backend/capture/tasks.h"
#include "backend/machine/function_name.h"
#include "backend/symbols/symbols.h"
#include "files.h"
#include "resident.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define PID 0x7ffffff0
#define BASE ((uint64_t)0x7f0000000000)
/* The product's own code serves as a real C program. */
#define C_SOURCES "-D_GNU_SOURCE -Iinclude -I. backend/base/text.c backend/base/map.c"

static const char cxx_source[] =
	"#include <algorithm>\n#include <map>\n#include <vector>\n"
	"namespace app { namespace { struct box { static int hidden(volatile int *p) { return *p * 7; } }; }\n"
	"int tally(std::vector<int> &v, volatile int *p) {\n"
	"  std::map<int, long> seen;\n  std::sort(v.begin(), v.end());\n"
	"  for (int x : v)\n    seen[x] += box::hidden(p);\n  return seen.size(); } }\n";

struct subject {
	struct tasks tasks;
	struct symbols *symbols;
};

__attribute__((format(printf, 1, 2))) static char *run(const char *format, ...)
{
	FORMATTED(command, format);
	FILE *output = popen(text("P=%s/program; %s", scratch(), command), "r"); /* NOLINT(cert-env33-c) */
	struct buf all = { 0 };
	char block[4096];

	check(output, "cannot run %s", command);
	for (size_t size; (size = fread(block, 1, sizeof(block), output));)
		buf_add(&all, block, size);
	check(!pclose(output), "failed: %s", command);
	buf_text(&all);
	return buf_kept(&all);
}

static void build(const char *compiler, const char *sources)
{
	run("%s -O2 -shared -fPIC -Wl,--build-id %s -o $P", compiler, sources);
}

static void build_cxx(const char *compiler)
{
	build(compiler, scratch_file("program.cc", cxx_source, strlen(cxx_source)));
}

/* Maps the whole file. The linker gives the code of a shared object an address equal to its offset. */
static void subject_open(struct subject *subject)
{
	const char *path = text("%s/program", scratch());
	struct mmap_record record = { .header = { PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, 0 },
				      .pid = PID,
				      .tid = PID,
				      .start = BASE,
				      .length = 64 * MIB,
				      .protection = PROT_READ | PROT_EXEC,
				      .flags = MAP_PRIVATE };
	struct capture *capture = capture_new();
	struct stat file;
	SCOPED_BUF(records);

	check(!stat(path, &file), "no %s", path);
	record.identity = (struct file_identity){ .major = major(file.st_dev),
						  .minor = minor(file.st_dev),
						  .inode = file.st_ino };
	record_add(&records, &record, sizeof(record), path,
		   &(struct live_trailer){ PID, PID, .time = now_ns() + NS_PER_S });
	*subject = (struct subject){ .symbols = symbols_new(capture) };
	tasks_replay(&subject->tasks, &records);
	capture_put(capture);
}

static void subject_close(struct subject *subject)
{
	symbols_free(subject->symbols);
	tasks_fini(&subject->tasks);
}

static struct code_source source_at(struct subject *subject, uint64_t address)
{
	struct code_source source;

	assert_number(symbols_source(subject->symbols, &subject->tasks, PID, BASE + address, &source), ==, 0);
	return source;
}

/* addr2line's answers for all instructions but padding: the address, then a function and a line for each frame. */
static char **ask(const char *addr2line)
{
	return split(run("objdump -d -j .text --no-show-raw-insn $P | grep -vE 'nop|xchg +%%ax,%%ax|int3' | "
			 "sed -n 's/^ *\\([0-9a-f]*\\):.*/0x\\1/p' | %s -a -f -i -e $P | sed 's/ (discriminator.*//'",
			 addr2line),
		     "\n");
}

static void assert_frame(const struct source_frame *frame, bool inlined, char **answer, uint64_t address)
{
	const char *colon = strrchr(answer[1], ':'), *wanted;
	unsigned long line = strtoul(colon + 1, NULL, 10);
	SCOPED_BUF(room);

	check(frame->line == line && (!line || !strcmp(text("%s:%lu", frame->file, line), answer[1])),
	      "%#" PRIx64 " is at %s, not %s:%u", address, answer[1], frame->file, frame->line);
	if (!inlined)
		return;
	/* Where the DWARF has no mangled name, addr2line leaves out the scopes. */
	wanted = function_name(answer[0], &room);
	check(frame->function && (!strcmp(frame->function, wanted) ||
				  (wanted == answer[0] && strstr(frame->function, text("::%s", wanted)))),
	      "%#" PRIx64 " is in %s, not %s", address, wanted, frame->function);
}

/* Returns the names of all inlined frames. */
static char *assert_answers(char **answer)
{
	struct subject subject;
	struct buf names = { 0 };
	long instructions = 0, inlined = 0;

	subject_open(&subject);
	for (; *answer; instructions++) {
		uint64_t address = strtoull(*answer++, NULL, 16);
		struct code_source source = source_at(&subject, address);
		size_t depth = 0;

		for (; *answer && !has_prefix(*answer, "0x"); answer += 2, depth++) {
			check(depth < source.count, "%#" PRIx64 " lacks the frame %s", address, *answer);
			assert_frame(&source.frames[depth], depth + 1 < source.count, answer, address);
			if (depth + 1 < source.count)
				buf_printf(&names, "%s\n", source.frames[depth].function);
		}
		check(depth == source.count, "%#" PRIx64 " has too many frames", address);
		if (source.location.symbol)
			assert_same(source.frames[depth - 1].function, source.location.symbol);
		inlined += depth > 1;
	}
	subject_close(&subject);
	assert_number(instructions, >, 500);
	assert_number(inlined, >, 50);
	return buf_kept(&names);
}

UnitTest(source_lines, gcc_with_dwarf_4_and_5)
{
	build("gcc -gdwarf-4", C_SOURCES);
	assert_answers(ask("addr2line"));
	build("gcc -gdwarf-5 -flto", C_SOURCES);
	assert_answers(ask("llvm-addr2line"));
}

UnitTest(source_lines, clang_without_aranges)
{
	build("clang -gdwarf-4", C_SOURCES);
	assert_lacks(run("readelf -SW $P"), ".debug_aranges");
	assert_answers(ask("addr2line"));
	build("clang -gdwarf-5 -ffunction-sections", C_SOURCES);
	assert_answers(ask("llvm-addr2line"));
}

UnitTest(source_lines, inlined_cxx_is_spelled_as_in_the_tables)
{
	build_cxx("g++ -g");
	assert_has(assert_answers(ask("llvm-addr2line")), "\napp::(anonymous namespace)::box::hidden\n");
	build_cxx("clang++ -g");
	assert_has(assert_answers(ask("llvm-addr2line")), "\napp::(anonymous namespace)::box::hidden\n");
}

UnitTest(source_lines, separate_and_compressed_debug_files)
{
	char **answers;

	build("gcc -g", C_SOURCES);
	answers = ask("addr2line");
	run("cp $P $P.whole");
	for (char **style = split("none zlib zlib-gnu", " "); *style; style++) {
		run("rm -f $P $P.debug; objcopy --only-keep-debug --compress-debug-sections=%s $P.whole $P.debug && "
		    "objcopy --strip-all --add-gnu-debuglink=$P.debug $P.whole $P",
		    *style);
		assert_answers(answers);
	}
}

UnitTest(source_lines, without_dwarf_there_is_a_place_and_one_frame)
{
	struct subject subject;
	struct code_place place;
	struct code_source source;
	uint64_t address;

	build("gcc -Wl,-Ttext-segment=0x400000", C_SOURCES);
	address = strtoull(run("nm $P | grep ' parse_size$'"), NULL, 16);
	subject_open(&subject);
	source = source_at(&subject, address - 0x400000);
	assert_number(source.count, ==, 1);
	assert_same(source.frames[0].function, "parse_size");
	check(!source.frames[0].file, "there is a file");
	assert_number(symbols_place(subject.symbols, &subject.tasks, PID, BASE + address - 0x400000, &place), ==, 0);
	assert_hex(place.address, address);
	assert_hex(place.mapping->start, BASE);
	assert_has(run("readelf -n $P"), text("Build ID: %s\n", build_id_text(&place.build_id).text));
	assert_number(symbols_place(subject.symbols, &subject.tasks, PID, 0x1234, &place), ==, 0);
	check(!place.mapping && !place.in_file && place.address == 0x1234, "an unmapped address has a place");
	subject_close(&subject);
}

UnitTest(source_lines, a_discarded_function_lends_its_lines_to_no_other)
{
	struct subject subject;
	uint64_t address;

	run("{ echo 'volatile int v; __attribute__((visibility(\"hidden\"))) void unused(void) {'; "
	    "seq -f 'v = %%g;' 1000; echo '} void used(void) { v = 1; v = 2; v = 3; v = 4; }'; } > $P.c");
	build("gcc -g -ffunction-sections -Wl,--gc-sections", "$P.c");
	address = strtoull(run("nm $P | grep ' used$'"), NULL, 16);
	subject_open(&subject);
	for (uint64_t i = 0; i < 24; i++) {
		const struct source_frame *frame = source_at(&subject, address + i).frames;

		assert_same(frame->function, "used");
		check(!frame->line || frame->line == 1002, "line %u is the discarded function's", frame->line);
	}
	subject_close(&subject);
}

static uint64_t held_bytes;

static uint64_t measure(void)
{
	return held_bytes;
}

UnitTest(source_lines, readers_share_dwarf_and_memory_limits_it)
{
	struct subject first, second;
	struct location location;
	struct code_source source;
	uint64_t address;

	build("gcc -g", C_SOURCES);
	run("head -c 40000000 /dev/zero > $P.zeros; objcopy --add-section .debug_macinfo=$P.zeros $P; "
	    "objcopy --compress-debug-sections=zlib $P");
	address = strtoull(run("nm $P | grep ' parse_size$'"), NULL, 16);
	subject_open(&first);
	budget_init(64 * MIB);
	held_bytes = resident_ceiling(RANK_DAEMON) - 16 * MIB;
	resident_watch(measure);
	assert_number(symbols_lookup(first.symbols, &first.tasks, PID, BASE + address, &location), ==, 0);
	assert_number(symbols_source(first.symbols, &first.tasks, PID, BASE + address, &source), ==, -ENOMEM);
	subject_close(&first);
	resident_watch(NULL);
	subject_open(&first);
	subject_open(&second);
	source = source_at(&first, address);
	check(source.frames->file && source.frames->file == source_at(&second, address).frames->file,
	      "each reader has its own copy");
	subject_close(&first);
	subject_close(&second);
}
