/* The PSB packets of an Intel PT trace, which are where decoding can start. */
#pragma once

#include "backend/decode/input.h"

#define PSB_BYTES 16

/* The offset of the first at or after `from`, or `size`. */
size_t pt_find_psb(const uint8_t *bytes, size_t size, size_t from);
/* Passes over the input's bytes up to the next. STEP_ROW once it is there; else as input_more. */
int pt_skip_to_psb(struct input *input);
