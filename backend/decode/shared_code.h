/*
 * A copy of code (see symbols_code) and the blocks that have been disassembled in it. All decoders that are given the
 * same copy share one of these, whatever their CPU or reader. Safe from any thread.
 */
#pragma once

#include "backend/base/map.h"

struct shared_code {
	const uint8_t *bytes;
	uint64_t size;
	uint64_t key; /* differs from that of any other that is held */
	/* The rest is private. */
	int refs;
	pthread_mutex_t lock;
	struct map blocks;
};

/* Takes a reference. The file must keep its size, and the bytes that are used. Returns NULL if it cannot be mapped. */
struct shared_code *shared_code_get(const char *path);
void shared_code_put(struct shared_code *code);
/* What was remembered under that key, or 0. */
uint64_t shared_code_recall(struct shared_code *code, uint64_t key);
/* Returns false without memory. */
bool shared_code_remember(struct shared_code *code, uint64_t key, uint64_t value);
