/*
 * In a stripped file, a function's cold part has no name, and neither has a static function. A jump to the second is a
 * tail call, and a jump to the first is not. The unwinding rules tell them apart: a function is entered with only its
 * return address on the stack, while a cold part runs in the frame that its function has set up.
 */
#pragma once

#include "backend/decode/callees.h"
#include "backend/decode/input.h"

/* These two go by the names alone. */
bool cold_part_may_belong_to(const struct callee *function);
bool cold_part_may_be(const struct callee *function, const struct callee *part);
/* Whether the running process's x86 code has a frame there. The first call for a file reads its rules. */
bool cold_part_has_frame(struct input *input, uint64_t address);
