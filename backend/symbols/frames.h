/* The call-frame information of mapped files, from .eh_frame and .debug_frame. */
#pragma once

#include "backend/symbols/symbols.h"

#include <elfutils/libdw.h>

/*
 * The rules for unwinding one frame at a user address, or NULL if there are none. The caller frees the result, and must
 * be done with it before the next call.
 */
Dwarf_Frame *symbols_frame(struct symbols *symbols, const struct tasks *tasks, uint32_t pid, uint64_t address);
