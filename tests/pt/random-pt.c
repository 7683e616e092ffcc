/*
 * One case of the differential test: a random program, and the PT of a random walk through it.
 *
 *	random-pt [-b BLOCKS] [-n INSTRUCTIONS] [-f FEATURES] SEED write|branches|instructions|fuzz
 *
 *	write         has libipt's instruction decoder confirm the walk, and leaves the files `program` and `run.data`
 *	branches      judges the table of that name, which is its input; so does `instructions`
 *	fuzz          prints an input for tests/fuzz/targets/pt.c
 *
 * The seed picks the features, unless -f gives their sum. To reduce a failure, take features away and lower -n.
 *
 *	1 overflows   2 interrupts   4 transactions   8 32-bit code   16 PADs
 *	32 MTC   64 CYC   128 no compressed returns   256 long TNTs   512 deferred TIPs   1024 frequent PSBs
 *	2048 the same bytes run in both modes. No seed picks this, since libipt's block decoder gets it wrong.
 */
#include "tests/pt/program.h"

#include <err.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* A decoder may read a packet ahead, and with it the time that was spent outside traced code. */
#define TIME_SLACK_NS 4000

static struct program program;
static struct walk walk = { .program = &program, .cpu.tsc = MADE_FIRST_TSC };
static char *trace;
static size_t trace_bytes, overflows;

#ifdef WITH_LIBIPT
#include <intel-pt.h>

static int read_code(uint8_t *bytes, size_t size, const struct pt_asid *asid, uint64_t ip, void *context)
{
	(void)asid;
	(void)context;
	if (ip - MADE_CODE >= program.size)
		return -pte_nomap;
	memcpy(bytes, program.code + (ip - MADE_CODE), size);
	return (int)size;
}

static void confirm_with_libipt(void)
{
	struct pt_config config = { .size = sizeof(config),
				    .begin = (uint8_t *)trace,
				    .end = (uint8_t *)trace + trace_bytes };
	struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(&config);
	size_t count = 0;
	int status;

	if (!decoder || pt_image_set_callback(pt_insn_get_image(decoder), read_code, NULL) < 0)
		errx(1, "libipt gives no decoder");
	for (status = pt_insn_sync_forward(decoder); status >= 0;) {
		struct pt_event event;
		struct pt_insn instruction = { 0 };

		if (status & pts_event_pending) {
			status = pt_insn_event(decoder, &event, sizeof(event));
			continue;
		}
		status = pt_insn_next(decoder, &instruction, sizeof(instruction));
		if (instruction.iclass != ptic_error && (count == walk.ip_count || walk.ips[count++] != instruction.ip))
			errx(1, "libipt leaves the walk at instruction %zu, for %" PRIx64, count, instruction.ip);
	}
	if (status != -pte_eos || count != walk.ip_count)
		errx(1, "libipt stops after %zu instructions: %s", count, pt_errstr(pt_errcode(status)));
	pt_insn_free_decoder(decoder);
}
#else
static void confirm_with_libipt(void)
{
	errx(1, "this was built without libipt");
}
#endif

static void write_files(void)
{
	FILE *code = fopen("program", "w"), *recording = fopen("run.data", "w");
	char *path = realpath("program", NULL);
	uint32_t functions[MAX_BLOCKS];
	size_t count = 0;

	if (!code || !recording || !path)
		err(1, "cannot write here");
	for (unsigned i = 0; i < program.block_count; i += BLOCKS_PER_FUNCTION)
		if ((i + 1) % (program.block_count / 2))
			functions[count++] = program.blocks[i].offsets[0];
	made_program(code, program.code, program.size, functions, count);
	made_recording(recording, &walk.cpu.settings, path, trace, trace_bytes);
	if (fclose(code) || fclose(recording))
		err(1, "cannot write here");
	free(path);
}

/* Gives the next row's fields, or false at the end. The only # lines may be one for each overflow. */
static bool next_row(char *fields[6])
{
	static char line[4096];

	while (fgets(line, sizeof(line), stdin)) {
		char *rest = line;

		if (line[0] == '#' && (!strstr(line, "overflow") || ++overflows > walk.overflows))
			errx(1, "the table says %s", line);
		if (line[0] == '#' || !strncmp(line, "time_ns", strlen("time_ns")))
			continue;
		for (int i = 0; i < 6; i++)
			fields[i] = strsep(&rest, "\t\n") ?: strchr(line, 0);
		return true;
	}
	if (overflows != walk.overflows)
		errx(1, "the table tells of %zu overflows, of %zu", overflows, walk.overflows);
	return false;
}

static bool is_row_of(const struct taken *taken, char *const fields[6])
{
	return strtoull(fields[3], NULL, 16) == taken->from && strtoull(fields[4], NULL, 16) == taken->to &&
	       !strcmp(fields[5], taken->kind);
}

static void judge_branches(void)
{
	const struct taken *taken = walk.branches, *end = taken + walk.branch_count;
	uint64_t previous_ns = 0;
	char *fields[6];

	for (; next_row(fields); taken++) {
		uint64_t time_ns = strtoull(fields[0], NULL, 10);

		while (taken < end && taken->may_be_lost && taken->overflows < overflows)
			taken++;
		if (taken == end)
			errx(1, "the table goes on after the walk's end");
		if (!is_row_of(taken, fields))
			errx(1, "branch %td is %s %s %s, and should be 0x%" PRIx64 " 0x%" PRIx64 " %s",
			     taken - walk.branches, fields[3], fields[4], fields[5], taken->from, taken->to,
			     taken->kind);
		if (time_ns < previous_ns ||
		    (walk.cpu.settings.mtc && llabs((int64_t)(time_ns - taken->tsc / 2)) > TIME_SLACK_NS))
			errx(1, "branch %td is at %" PRIu64 " ns, after one at %" PRIu64 ", and ran at %" PRIu64,
			     taken - walk.branches, time_ns, previous_ns, taken->tsc / 2);
		previous_ns = time_ns;
	}
	if (taken != end)
		errx(1, "the table has %td branches, of %zu", taken - walk.branches, walk.branch_count);
}

static void judge_instructions(void)
{
	char *fields[6];
	size_t count = 0;

	for (; next_row(fields); count++)
		if (count == walk.ip_count || strtoull(fields[3], NULL, 16) != walk.ips[count])
			errx(1, "instruction %zu is not at %s", count, fields[3]);
	if (count != walk.ip_count)
		errx(1, "the table has %zu instructions, of %zu", count, walk.ip_count);
}

static void make_case(unsigned blocks, size_t instructions, unsigned features)
{
	walk.features = features;
	walk.cpu.settings = (struct cpu_settings){ .mtc = features & 32,
						   .cyc = features & 64,
						   .plain_returns = features & 128,
						   .long_tnt = features & 256,
						   .defers = features & 512,
						   .psb_bytes = features & 1024 ? 64 : 2048 };
	if (!(walk.cpu.out = open_memstream(&trace, &trace_bytes)))
		err(1, "open_memstream");
	program_make(&program, blocks);
	walk_run(&walk, instructions);
	if (fclose(walk.cpu.out))
		err(1, "open_memstream");
}

int main(int argc, char **argv)
{
	unsigned long blocks = 200, instructions = 20000, features;
	const char *chosen = NULL, *action;
	int option;

	while ((option = getopt(argc, argv, "b:n:f:")) != -1) {
		if (option == 'b')
			blocks = strtoul(optarg, NULL, 0);
		else if (option == 'n')
			instructions = strtoul(optarg, NULL, 0);
		else if (option == 'f')
			chosen = optarg;
		else
			return 2;
	}
	if (argc - optind != 2 || blocks < 8 || blocks > MAX_BLOCKS || !instructions)
		errx(2, "usage: random-pt [-b BLOCKS] [-n INSTRUCTIONS] [-f FEATURES] SEED "
			"write|branches|instructions|fuzz");
	srandom(strtoul(argv[optind], NULL, 0));
	features = below(2048);
	make_case(blocks, instructions, chosen ? strtoul(chosen, NULL, 0) : features);
	action = argv[optind + 1];
	if (!strcmp(action, "write")) {
		confirm_with_libipt();
		write_files();
		printf("features %u\n", walk.features);
	} else if (!strcmp(action, "branches")) {
		judge_branches();
	} else if (!strcmp(action, "instructions")) {
		judge_instructions();
	} else if (!strcmp(action, "fuzz")) {
		fwrite((uint16_t[]){ walk.features, program.size }, 2, 2, stdout);
		fwrite(program.code, 1, program.size, stdout);
		fwrite(trace, 1, trace_bytes, stdout);
	} else {
		errx(2, "unknown action: %s", action);
	}
	return fflush(stdout) != 0;
}
