/*
 * Finds the source line and the inlined calls at an address, by binary search. libdw's own searches do not serve: they
 * need .debug_aranges, which clang leaves out, and they walk a whole compilation unit for each address. A unit is
 * indexed when an address first falls in it. One thread at a time may use an index. For this folder only.
 */
#pragma once

#include "backend/base/map.h"
#include "backend/symbols/symbols.h"

#include <elfutils/libdw.h>

typedef VEC(struct source_frame) source_frame_list;

/* Addresses that belong to a unit, or to a function within one. */
struct dwarf_span {
	uint64_t start, end;
	uint32_t owner; /* the index of the unit or the function */
	uint32_t outer; /* the index of the last earlier span that is still open at `start` */
};

typedef VEC(struct dwarf_span) dwarf_span_list;

struct dwarf_index {
	VEC(struct dwarf_unit) units;
	dwarf_span_list spans;
	struct map strings; /* the names and paths made so far, by the address of what libdw has for them */
	bool failed;        /* an allocation failed during the present call */
};

/* 0 or -ENOMEM. Either way the index needs dwarf_index_fini. */
int dwarf_index_init(struct dwarf_index *index, Dwarf *dwarf);
void dwarf_index_fini(struct dwarf_index *index);
/* Appends the frames at an address, innermost first, or none if the DWARF does not cover it. 0 or -ENOMEM. */
int dwarf_index_find(struct dwarf_index *index, uint64_t address, source_frame_list *frames);
