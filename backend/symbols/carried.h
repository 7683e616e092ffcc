/*
 * The files that a mounted folder carries with it, and their names under .debug, which cargo.c writes by. Bundles are
 * kept, so these names must never change. For this folder only.
 */
#pragma once

#include "backend/symbols/image.h"
#include "backend/symbols/symbols.h"

/* The path of a made-up mapping, by which fetch_mapped gives the kernel's code as an ELF core file. */
#define KCORE_NAME "[kernel.kcore]"
#define JIT_MAP_PREFIX "/tmp/perf-"

/* Appends the folder that holds the builds of a mapped file, which begins with a slash and never leads upwards. */
void carried_add_folder(const struct mapped_file *file, struct buf *out);
/*
 * Appends the name, in that folder, of the build that was mapped. It is made of the identity in the MMAP record, since
 * a file may have no build id, and perf.data has room for only one for each path.
 */
void carried_add_alias(const struct mapped_file *file, struct buf *out);

/* Each gives a descriptor or -errno, and must run on an errand. `kind` is "elf" or "debug". */
int carried_open(const struct capture *capture, const struct mapped_file *file, const char *kind);
int carried_open_build(const struct capture *capture, const char *hex, const char *kind);
int carried_open_jit(const struct capture *capture, uint32_t pid);

/* A part of the kernel's core file. */
struct core_part {
	struct mapping mapping; /* whose file is never freed */
	uint16_t machine;
};

/* Finds the part that holds an address, in a folder's kcore or else in /proc/kcore. 0 or -errno. */
int carried_find_core(struct capture *capture, uint64_t address, struct core_part *part);
