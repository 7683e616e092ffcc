/* What follows from dividing one counter by another. */
#pragma once

#include "backend/instance/reading.h"

/* Appends the lines of `ratios`. The readings are those of readings_take, with each CPU's together. */
void ratios_print(const reading_list *readings, struct buf *out);
