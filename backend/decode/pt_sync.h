/* The PSB packets of an Intel PT trace, which are where decoding can start. */
#pragma once

#include "backend/decode/input.h"

#define PSB_BYTES 16

/* The offset of the first PSB at or after `from`, or `size` if there is none. */
size_t pt_find_psb(const uint8_t *bytes, size_t size, size_t from);
/* Skips the input's bytes up to the next PSB. Returns STEP_ROW once it is there, and otherwise what input_more does. */
int pt_skip_to_psb(struct input *input);
