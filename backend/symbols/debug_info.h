/*
 * The DWARF of one executable, in memory. All readers that can open the file share one copy, which keeps no file open.
 * For this folder only.
 */
#pragma once

#include "backend/symbols/dwarf_index.h"

struct debug_info;

/*
 * Reads the DWARF of an executable, or else of its debug file, unless it is cached. It reads files, so it belongs on an
 * errand. Returns 0 with a reference in `info`, -ENOENT if there is no usable DWARF, or -ENOMEM.
 */
int debug_info_get(int fd, int debug_fd, struct debug_info **info);
void debug_info_put(struct debug_info *info);
/* Like dwarf_index_find, from any thread. The strings last as long as the reference. */
int debug_info_find(struct debug_info *info, uint64_t address, source_frame_list *frames);
