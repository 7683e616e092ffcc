/*
 * The functions that one reader has met, on all CPUs and in all processes. Each is stored once, so stacks compare
 * pointers and never names. Any thread may add one.
 */
#pragma once

#include "backend/base/map.h"
#include "backend/symbols/symbols.h"
#include "selection.h"

/* It never changes or moves. Labels and cold parts belong to their function; a file's unnamed code is one. */
struct callee {
	const char *symbol, *dso; /* as in struct location */
	const char *columns;      /* both as the last two columns of a row, with the newline */
	uint32_t columns_size;
	uint32_t number; /* dense and from 1, but in an order that differs from run to run */
	bool kernel;
	bool selected; /* by its name */
	bool unwinds;  /* longjmp, or a function that throws exceptions */
	char text[];
};

struct callees {
	pthread_mutex_t lock;
	struct map by_name;
	const struct selection *selection; /* or NULL */
};

#define CALLEES_INIT ((struct callees){ .lock = PTHREAD_MUTEX_INITIALIZER })

/* Finds or adds the location's function. NULL without memory. */
const struct callee *callees_find(struct callees *callees, const struct location *location);
void callees_fini(struct callees *callees);
