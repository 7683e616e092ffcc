/* Opens the very file that a live process mapped, even if its path now means another. For this folder only. */
#pragma once

#include "backend/symbols/builds.h"

/* A descriptor, or -errno if the file has been changed, replaced or removed and no process still has it. */
int live_file_open(const struct mapping *mapping);
