/* The one spelling of a function's name, which every table shows and probes accept. */
#pragma once

#include "base.h"

/*
 * Demangles a C++ or Rust symbol as perf does, without return type, parameters or hash, and drops a version such as
 * @@GLIBC_2.34. A suffix @plt stays. Returns `symbol` itself if nothing changes, and otherwise text in `room`, which is
 * emptied first. Without memory it returns `symbol` and sets `room->failed`.
 */
const char *function_name(const char *symbol, struct buf *room);
