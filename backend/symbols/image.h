/*
 * An image is the symbol table of one executable or kernel. Images live in a bounded cache that all readers share, and
 * keep no file open. For this folder only.
 */
#pragma once

#include "backend/symbols/file_cache.h"
#include "backend/symbols/symbol_table.h"

struct image_segment {
	uint64_t offset, size, address;
};

/* Code that a jitdump lists. `name` is as in struct symbol, and `reach` is the highest `end` up to this entry. */
struct jit_code {
	uint64_t start, end, reach, time_ns;
	uint32_t name;
};

/* Never changes once it is loaded. */
struct image {
	struct cache_entry cached;
	struct symbol_table table;
	VEC(struct image_segment) segments;
	VEC(struct jit_code) history; /* in the order of `start` */
};

typedef void (*image_loader)(struct image *image, void *context);

/*
 * Returns a reference to the image with that key, calling `load` to fill it if it is not cached. Returns NULL without
 * memory.
 */
struct image *image_get(uint64_t key, image_loader load, void *context);
void image_put(struct image *image);
/* The image of an ELF file. `debug_fd` may be negative. */
struct image *image_of_elf(int fd, int debug_fd);
/* The segment that holds an offset in the file, or NULL. */
const struct image_segment *image_segment(const struct image *image, uint64_t offset);
