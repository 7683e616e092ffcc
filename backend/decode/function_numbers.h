/* Gives each function that is met a small number, which is the same in every process that maps its file. */
#pragma once

#include "backend/base/map.h"
#include "backend/decode/input.h"

/* The function around an address. Code without a symbol counts as one function for each gap between symbols. */
struct function_range {
	uint64_t start, end;
	uint32_t number; /* from 1 */
	bool named;
};

#define FUNCTION_SLOTS 1024

/* All zeros is an empty one. */
struct function_numbers {
	struct map numbers;
	struct {
		uint64_t space_key;
		struct function_range range;
	} recent[FUNCTION_SLOTS];
};

/* Looks in the process that is running. Returns 0 or -ENOMEM. */
int function_number(struct function_numbers *functions, struct input *input, uint64_t address,
		    struct function_range *range);
void function_numbers_fini(struct function_numbers *functions);
