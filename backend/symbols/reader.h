/* The inside of a struct symbols, for the files of this folder. */
#pragma once

#include "backend/capture/code_history.h"
#include "backend/symbols/jit.h"
#include "backend/symbols/kernel.h"

/* Copies of code overlap, so that every instruction lies whole in the one where it starts. */
#define CODE_OVERLAP_BYTES 16
#define CODE_NOT_COPIED "its code could not be copied"

struct code_copy {
	int fd;
	uint64_t size;
	struct sparse_code *sparse; /* as in struct pooled_code */
	uint64_t address;           /* only for the kernel's code */
	char path[32];
};

struct symbols {
	int refs;
	struct capture *capture;
	struct map images; /* by locate_key; NULL for a file that was not found */
	struct jits jits;
	struct map copies; /* copies of code for the PT decoder: see code.c */
	struct map frames; /* unwinding tables, by their image's key */
	uint64_t copied_bytes;
	struct sources *sources; /* NULL until a view asks for places or source lines */
	struct kernel kernel;
	struct code_history code_history;
	struct code_notes *notes;
	struct map kernel_pieces; /* some of `copies`, by the keys of kernel_code.c */
	bool failed;              /* an allocation has failed, so some name or unwinding rule is missing */
	struct {
		const struct tasks *tasks;
		const struct space *space;
		uint64_t versions;
		struct location location;
	} last;
};

/* The symbols of the mapping's file, or NULL if that was not found. Valid until the next call. */
const struct image *symbols_image(struct symbols *symbols, const struct mapping *mapping);
/* These two find the code around an address. They return NULL, or the reason why there is none. */
const char *symbols_file_code(struct symbols *symbols, const struct mapping *mapping, uint64_t address,
			      enum code_amount amount, struct code_file *code);
const char *symbols_kernel_code(struct symbols *symbols, const struct tasks *tasks, uint64_t address,
				struct code_file *code);
/* A copy of these bytes of the kernel, which is the same one for the same bytes and address. NULL without room. */
struct code_copy *symbols_keep_code(struct symbols *symbols, const struct buf *bytes, uint64_t address);
void symbols_drop_copies(struct symbols *symbols);
void symbols_drop_frames(struct symbols *symbols);
void symbols_drop_sources(struct symbols *symbols);
