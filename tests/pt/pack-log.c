/*
 * Packs the log of `valgrind -v -v --tool=lackey --trace-mem=yes --vex-guest-chase=no`, for a program of one thread.
 *
 *	pack-log DIR MAX_INSTRUCTIONS <LOG
 *
 * DIR receives these files, with addresses in decimal:
 *
 *	path     what log-to-pt reads
 *	objects  "BIAS FILE" for each file of code
 *	counts   "ADDRESS ran COUNT" for each instruction, and "TO call|jump COUNT FROM" for each call and taken jump
 */
#include "tests/pt/path.h"

#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SLOT_BITS 22

/* An instruction if `to` is 0, and otherwise a branch. */
struct tally {
	uint64_t ip, to, count;
	enum flow flow;
};

static struct tally tallies[1 << SLOT_BITS];
static struct path_head head;
static int descriptors[MAX_MAPPINGS];
static FILE *path, *objects;

static struct tally *tally_of(uint64_t ip, uint64_t to)
{
	static size_t used;
	size_t slot = (ip + (to * 0x9e3779b97f4a7c15 >> 32)) % (1 << SLOT_BITS);

	for (size_t step = 1; tallies[slot].ip && (tallies[slot].ip != ip || tallies[slot].to != to); step++)
		slot = (slot + step) % (1 << SLOT_BITS);
	if (!tallies[slot].ip && ++used > 1 << (SLOT_BITS - 1))
		errx(1, "the program is too large");
	tallies[slot].ip = ip;
	tallies[slot].to = to;
	return &tallies[slot];
}

static void add_object(const char *name, uint64_t bias)
{
	int fd = open(name, O_RDONLY);
	Elf64_Ehdr file;
	Elf64_Phdr part;

	if (fd < 0 || pread(fd, &file, sizeof(file), 0) != sizeof(file))
		err(1, "%s", name);
	fprintf(objects, "%" PRIu64 " %s\n", bias, name);
	for (size_t i = 0; i < file.e_phnum; i++) {
		struct made_mapping *mapping = &head.mappings[head.mapping_count];

		if (pread(fd, &part, sizeof(part), (off_t)(file.e_phoff + i * sizeof(part))) != sizeof(part))
			err(1, "%s", name);
		if (part.p_type != PT_LOAD || !(part.p_flags & PF_X))
			continue;
		if (head.mapping_count == MAX_MAPPINGS)
			errx(1, "the program has too many files");
		*mapping = (struct made_mapping){ (bias + part.p_vaddr) & ~4095ULL,
						  (part.p_vaddr % 4096 + part.p_memsz + 4095) & ~4095ULL,
						  part.p_offset & ~4095ULL, "" };
		snprintf(mapping->path, sizeof(mapping->path), "%s", name);
		descriptors[head.mapping_count++] = fd;
	}
}

static enum flow flow_at(uint64_t ip)
{
	uint8_t code[MAX_INSTRUCTION] = { 0 };

	for (size_t i = 0; i < head.mapping_count; i++) {
		uint64_t into = ip - head.mappings[i].start;

		if (into < head.mappings[i].size &&
		    pread(descriptors[i], code, sizeof(code), (off_t)(head.mappings[i].offset + into)) > 0)
			return instruction_classify(code).flow;
	}
	errx(1, "no file holds the code at %" PRIx64, ip);
}

/* Returns false for a repeat of a string instruction, which valgrind logs and a CPU does not trace. */
static bool add_instruction(struct run *run, uint64_t ip, uint8_t size)
{
	uint64_t next = run->first + run->bytes, last = next - run->last_size;
	struct tally *tally;

	if (ip == last && run->flow == FLOW_NONE)
		return false;
	if (run->instructions && (run->flow != FLOW_NONE || ip != next || run->instructions == UINT16_MAX)) {
		fwrite(run, sizeof(*run), 1, path);
		if (run->flow != FLOW_CONDITIONAL || ip != next) {
			tally = tally_of(last, ip);
			tally->flow = run->flow;
			tally->count++;
		}
		run->instructions = 0;
	}
	if (!run->instructions)
		*run = (struct run){ .first = ip };
	tally = tally_of(ip, 0);
	if (!tally->count++)
		tally->flow = flow_at(ip);
	run->bytes += size;
	run->instructions++;
	run->last_size = size;
	run->flow = tally->flow;
	return true;
}

static void read_log(uint64_t left)
{
	char line[4096], name[256] = "", *at;
	struct run run = { 0 };

	while (left && fgets(line, sizeof(line), stdin) && strchr(line, '\n')) {
		if (line[0] == 'I') {
			uint64_t ip = strtoull(line + 1, &at, 16);

			left -= add_instruction(&run, ip, (uint8_t)strtoul(at + 1, NULL, 10));
		} else if (line[0] == '-' && (at = strstr(line, "Reading syms from "))) {
			at += strlen("Reading syms from ");
			snprintf(name, sizeof(name), "%.*s", (int)strcspn(at, "\n"), at);
		} else if (line[0] == '-' && *name && (at = strstr(line, " svma "))) {
			uint64_t stated = strtoull(at + strlen(" svma "), &at, 16);

			add_object(name, strtoull(at + strlen(", avma "), NULL, 16) - stated);
			*name = 0;
		}
	}
	if (!run.instructions)
		errx(1, "the log has no instructions");
	/* The trace ends before the last instruction, since the log does not say where that one led. */
	tally_of(run.first + run.bytes - run.last_size, 0)->count--;
	fwrite(&(struct run){ run.first, run.bytes - run.last_size, run.instructions - 1, 0, FLOW_NONE }, sizeof(run),
	       1, path);
}

static void write_counts(FILE *out)
{
	for (const struct tally *tally = tallies; tally < tallies + (1 << SLOT_BITS); tally++) {
		bool is_call = tally->flow == FLOW_CALL || tally->flow == FLOW_INDIRECT_CALL;

		if (tally->count && !tally->to)
			fprintf(out, "%" PRIu64 " ran %" PRIu64 "\n", tally->ip, tally->count);
		else if (tally->count && tally->flow != FLOW_NONE && tally->flow < FLOW_RETURN)
			fprintf(out, "%" PRIu64 " %s %" PRIu64 " %" PRIu64 "\n", tally->to, is_call ? "call" : "jump",
				tally->count, tally->ip);
	}
}

int main(int argc, char **argv)
{
	FILE *counts;

	if (argc != 3)
		errx(2, "usage: pack-log DIR MAX_INSTRUCTIONS <LOG");
	if (chdir(argv[1]) || !(path = fopen("path", "w")) || !(objects = fopen("objects", "w")) ||
	    !(counts = fopen("counts", "w")))
		err(1, "%s", argv[1]);
	fwrite(&head, sizeof(head), 1, path);
	read_log(strtoull(argv[2], NULL, 0));
	fseeko(path, 0, SEEK_SET);
	fwrite(&head, sizeof(head), 1, path);
	write_counts(counts);
	if (ferror(path) || ferror(counts) || fclose(path) || fclose(objects) || fclose(counts))
		err(1, "%s", argv[1]);
	return 0;
}
