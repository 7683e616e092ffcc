/* The call-frame information of mapped files, from .eh_frame and .debug_frame. */
#pragma once

#include "backend/symbols/symbols.h"

#include <elfutils/libdw.h>

/* The rules for leaving the function at a user address, or NULL. Valid until the next call; the caller frees it. */
Dwarf_Frame *symbols_frame(struct symbols *symbols, const struct tasks *tasks, uint32_t pid, uint64_t address);
