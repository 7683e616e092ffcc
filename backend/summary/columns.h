/* Fields for the tables that are made from a profile. Like those of table.h, each adds its tab. */
#pragma once

#include "backend/output/table.h"
#include "backend/summary/profile.h"

static inline void column_percent(struct buf *out, uint64_t part, uint64_t whole)
{
	buf_printf(out, "%.2f\t", whole ? 100 * (double)part / (double)whole : 0);
}

/* One of the profile's names, which are already escaped. */
static inline void column_text(struct buf *out, const struct profile *profile, uint32_t offset)
{
	buf_str(out, offset ? profile_text(profile, offset) : "-");
	buf_char(out, '\t');
}
