#include "tests/pt/recording.h"

#include <elf.h>
#include <linux/perf_event.h>
#include <string.h>

#define WORDS(...) (const uint64_t[]){ __VA_ARGS__ }, sizeof((const uint64_t[]){ __VA_ARGS__ })

enum { AUXTRACE_INFO = 70, AUXTRACE = 71, TIME_CONV = 79, FEATURE_NRCPUS = 7, FEATURE_CPUID = 9 };
enum { PMU_TYPE = 8, EVENT_ID = 1, CPU_WIDE_SWITCHES = 3, PAGE_BYTES = 4096 };
enum { PT = 1, CYC = 2, MTC = 0x200, TSC = 0x400, NORETCOMP = 0x800, BRANCH = 0x2000, MTC_PERIOD_SHIFT = 14 };
enum { IDS_AT = 104, ATTR_AT = IDS_AT + 8, ATTR_BYTES = PERF_ATTR_SIZE_VER7 + 16, DATA_AT = ATTR_AT + ATTR_BYTES };

static void put(FILE *file, const void *bytes, size_t size)
{
	fwrite(bytes, 1, size, file);
}

static void put_header(FILE *file, uint32_t type, uint16_t misc, size_t size)
{
	put(file, &(struct perf_event_header){ type, misc, (uint16_t)(8 + size) }, 8);
}

static void put_record(FILE *file, uint32_t type, const void *body, size_t size)
{
	put_header(file, type, 0, size);
	put(file, body, size);
}

static uint64_t task_of(struct made_stamp stamp)
{
	return (uint64_t)stamp.pid << 32 | stamp.pid;
}

static void put_stamped(FILE *file, struct made_stamp stamp, uint32_t type, uint16_t misc, const void *body,
			size_t size)
{
	put_header(file, type, misc, size + 32);
	put(file, body, size);
	put(file, WORDS(task_of(stamp), stamp.tsc / 2, stamp.cpu, EVENT_ID));
}

void made_begin(FILE *file, const struct cpu_settings *settings)
{
	struct perf_event_attr attr = {
		.type = PMU_TYPE,
		.size = PERF_ATTR_SIZE_VER7,
		.config = PT | BRANCH | TSC | (settings->cyc ? CYC : 0) | (settings->plain_returns ? NORETCOMP : 0) |
			  (settings->mtc ? MTC | CPU_MTC_PERIOD << MTC_PERIOD_SHIFT : 0),
		.sample_period = 1,
		.sample_type =
			PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
		.exclude_kernel = 1,
		.sample_id_all = 1,
		.context_switch = 1,
	};

	put(file, (char[IDS_AT]){ 0 }, IDS_AT);
	put(file, WORDS(EVENT_ID));
	put(file, &attr, PERF_ATTR_SIZE_VER7);
	put(file, WORDS(IDS_AT, 8));
	put_record(file, TIME_CONV, WORDS(1, 1, 0));
	put_record(file, AUXTRACE_INFO,
		   WORDS(1, PMU_TYPE, 1, 1, 0, 1, TSC, NORETCOMP, CPU_WIDE_SWITCHES, 0, 1, MTC, 15 << MTC_PERIOD_SHIFT,
			 CPU_TICKS_PER_CRYSTAL, 1, CYC, CPU_BUS_RATIO, 0));
}

void made_process(FILE *file, struct made_stamp stamp, const char *name, const struct made_mapping *mappings,
		  size_t count)
{
	struct {
		uint64_t task;
		char name[16];
	} comm = { task_of(stamp), "" };

	snprintf(comm.name, sizeof(comm.name), "%.15s", name);
	put_stamped(file, stamp, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, &comm, sizeof(comm));
	for (size_t i = 0; i < count; i++) {
		struct {
			uint64_t task;
			struct made_mapping mapping;
		} map = { task_of(stamp), mappings[i] };

		put_stamped(file, stamp, PERF_RECORD_MMAP, PERF_RECORD_MISC_USER, &map, sizeof(map));
	}
}

void made_switch(FILE *file, struct made_stamp stamp, bool out)
{
	struct made_stamp idle = { 0, stamp.cpu, stamp.tsc };

	put_stamped(file, out ? stamp : idle, PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT,
		    WORDS(task_of(out ? idle : stamp)));
	put_stamped(file, out ? idle : stamp, PERF_RECORD_SWITCH_CPU_WIDE, 0, WORDS(task_of(out ? stamp : idle)));
}

void made_trace(FILE *file, struct made_stamp stamp, uint64_t offset, const void *bytes, size_t size)
{
	put_record(file, AUXTRACE,
		   WORDS(size + -size % 8, offset, stamp.tsc, stamp.cpu | (uint64_t)UINT32_MAX << 32, stamp.cpu));
	put(file, bytes, size);
	put(file, (char[8]){ 0 }, -size % 8);
}

void made_end(FILE *file, uint32_t cpus)
{
	static const struct {
		uint32_t size;
		char text[64];
	} cpuid = { 64, "GenuineIntel,6,143,8" };
	uint64_t end = (uint64_t)ftello(file);
	off_t size;

	put(file, WORDS(end + 32, 8, end + 40, sizeof(cpuid), (uint64_t)cpus << 32 | cpus));
	put(file, &cpuid, sizeof(cpuid));
	size = ftello(file);
	fseeko(file, 0, SEEK_SET);
	put(file, "PERFILE2", 8);
	put(file, WORDS(IDS_AT, ATTR_BYTES, ATTR_AT, ATTR_BYTES, DATA_AT, end - DATA_AT, 0, 0,
			1 << FEATURE_NRCPUS | 1 << FEATURE_CPUID));
	fseeko(file, size, SEEK_SET);
}

void made_recording(FILE *file, const struct cpu_settings *settings, const char *path, const void *trace, size_t size)
{
	struct made_mapping mapping = { MADE_CODE, MADE_CODE_BYTES, PAGE_BYTES, "" };
	struct made_stamp stamp = { 1000, 0, MADE_FIRST_TSC / 2 };

	snprintf(mapping.path, sizeof(mapping.path), "%s", path);
	made_begin(file, settings);
	made_process(file, stamp, "made", &mapping, 1);
	made_switch(file, stamp, false);
	stamp.tsc = MADE_FIRST_TSC;
	made_trace(file, stamp, 0, trace, size);
	made_end(file, 1);
}

void made_program(FILE *file, const uint8_t *code, size_t size, const uint32_t *offsets, size_t count)
{
	enum { NAME_BYTES = 8 };
	const size_t symbols_at = PAGE_BYTES + size + -size % 8, symbol_bytes = (count + 1) * sizeof(Elf64_Sym);
	const struct {
		Elf64_Ehdr file;
		Elf64_Phdr segment;
		Elf64_Shdr sections[4];
	} head = {
		{ .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		  .e_type = ET_EXEC,
		  .e_machine = EM_X86_64,
		  .e_version = EV_CURRENT,
		  .e_phoff = sizeof(Elf64_Ehdr),
		  .e_shoff = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr),
		  .e_ehsize = sizeof(Elf64_Ehdr),
		  .e_phentsize = sizeof(Elf64_Phdr),
		  .e_phnum = 1,
		  .e_shentsize = sizeof(Elf64_Shdr),
		  .e_shnum = 4,
		  .e_shstrndx = 3 },
		{ PT_LOAD, PF_R | PF_X, PAGE_BYTES, MADE_CODE, MADE_CODE, size, size, PAGE_BYTES },
		{ { 0 },
		  { 0, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, MADE_CODE, PAGE_BYTES, size, 0, 0, 1, 0 },
		  { 0, SHT_SYMTAB, 0, 0, symbols_at, symbol_bytes, 3, 1, 8, sizeof(Elf64_Sym) },
		  { 0, SHT_STRTAB, 0, 0, symbols_at + symbol_bytes, (count + 1) * NAME_BYTES, 0, 0, 1, 0 } },
	};
	static const char zeros[PAGE_BYTES];

	put(file, &head, sizeof(head));
	put(file, zeros, PAGE_BYTES - sizeof(head));
	put(file, code, size);
	put(file, zeros, -size % 8 + sizeof(Elf64_Sym));
	for (size_t i = 0; i < count; i++) {
		Elf64_Sym symbol = { .st_name = (i + 1) * NAME_BYTES,
				     .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
				     .st_shndx = 1,
				     .st_value = MADE_CODE + offsets[i],
				     .st_size = (i + 1 < count ? offsets[i + 1] : size) - offsets[i] };

		put(file, &symbol, sizeof(symbol));
	}
	put(file, zeros, NAME_BYTES);
	for (size_t i = 0; i < count; i++)
		fprintf(file, "f%06zu%c", i, 0);
}
