/* The names of functions that have no symbol, since they were inlined. For this folder only. */
#pragma once

#include "base.h"

#include <elfutils/libdw.h>

/* Appends the name that the function's symbol would have in the tables, or nothing if it has none. */
void dwarf_function_name(Dwarf_Die *function, struct buf *out);
