/*
 * Turns addresses into names and into code. Each reader has its own struct symbols, which one thread at a time may use.
 * The symbol tables behind it are in a cache that all readers share.
 */
#pragma once

#include "backend/capture/capture.h"
#include "backend/machine/elf_file.h"

/* What marks the symbol of a cold part. Demangling drops it. */
#define COLD_SUFFIX ".cold"

/*
 * What is known about an address. The strings are not escaped, are NULL if unknown, and are valid until the next call
 * on the same struct symbols.
 */
struct location {
	const char *symbol; /* demangled */
	const char *dso;    /* the mapping's path, or a name like [kernel.kallsyms] */
	const char *owner;  /* the function around `symbol`, if that is only a label */
	bool kernel;
	bool cold;        /* a rarely run part of a function, which the compiler has moved away from the rest */
	bool provisional; /* a JIT may yet list another name here, so the answer should not be kept */
	/* Every address in [start, end) of this address space has the same answer, until the tasks next change. */
	uint64_t start, end;
};

/* A file that holds a mapping's code, for a decoder to read. */
struct code_file {
	const char *path; /* can be opened for as long as the struct symbols lives */
	uint64_t offset, size, address;
};

/* How much code a decoder wants at a time. It may get more. */
enum code_amount { CODE_MEGABYTES, CODE_PAGE };

/* Where an address lies in its executable. */
struct code_place {
	const struct mapping *mapping; /* NULL if there is none; valid until the tasks next change */
	/* As addr2line and objdump take it if `in_file`. Otherwise, as in the kernel and JIT code, it is unchanged. */
	uint64_t address;
	bool in_file;
	struct build_id build_id; /* its size is 0 if it is unknown */
};

/* A function, and the line that it has reached. What is unknown is NULL or 0. */
struct source_frame {
	const char *function, *file;
	uint32_t line;
};

/* The source of an address. Like a location's strings, it is valid until the next call on the same struct symbols. */
struct code_source {
	struct location location;
	/* Innermost first, and at least one. All but the last were inlined; the last has the location's symbol. */
	const struct source_frame *frames;
	size_t count;
};

struct symbols;

/*
 * Opens /proc/kallsyms and keeps it open. The kernel decides at open time whether to show real addresses, so call this
 * before dropping privileges.
 */
void symbols_hold_kernel(void);

struct symbols *symbols_new(struct capture *capture);
/*
 * Takes another reference, for another part of the same reader, such as the next CPU's decoder, so that code is copied
 * only once. Returns a new struct if `symbols` is NULL or belongs to another capture. Each part calls symbols_free.
 */
struct symbols *symbols_share(struct symbols *symbols, struct capture *capture);
void symbols_free(struct symbols *symbols);

/* What a decoder has learnt from the copies of code. It is embedded in a larger struct. */
struct code_notes {
	void (*free)(struct code_notes *notes);
};

/* Where all that share these symbols keep their notes, which are freed with the copies. It holds NULL at first. */
struct code_notes **symbols_code_notes(struct symbols *symbols);
/*
 * Names an address, looking in the process's mappings, then the kernel's, then a JIT's files. An address without a
 * name is no failure. Always fills `location`, and returns what symbols_error does.
 */
int symbols_lookup(struct symbols *symbols, const struct tasks *tasks, uint32_t pid, uint64_t address,
		   struct location *location);
/* Only the `address` of a code_place, which costs less. A failure shows in symbols_error. */
uint64_t symbols_address(struct symbols *symbols, const struct tasks *tasks, uint32_t pid, uint64_t address);
/* Like symbols_lookup, for the address's place. It reads no debug information. */
int symbols_place(struct symbols *symbols, const struct tasks *tasks, uint32_t pid, uint64_t address,
		  struct code_place *place);
/*
 * Like symbols_lookup, with source lines and inlined frames. The first call for a file loads its DWARF. For a return
 * address, pass an address inside the call.
 */
int symbols_source(struct symbols *symbols, const struct tasks *tasks, uint32_t pid, uint64_t address,
		   struct code_source *source);
/*
 * Finds the code around an address. Returns 0, -ENOMEM, or -ENOENT if the exact bytes that ran are not available; then
 * `reason` says why, in words for the user.
 *
 * Kernel code is given as it was at the moment of `tasks`. The bytes that were given never change. When the kernel's
 * code does, so does the version of its space, and the same address may then give another file.
 */
int symbols_code(struct symbols *symbols, const struct tasks *tasks, uint32_t pid, uint64_t address,
		 enum code_amount amount, struct code_file *code, const char **reason);
/* 0, or -ENOMEM from the first failed allocation on, since answers may then be incomplete. */
int symbols_error(const struct symbols *symbols);
