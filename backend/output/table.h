/* The fields of the decoded tables. Each adds its tab; table_end turns the last into a newline. */
#pragma once

#include "text.h"

static inline void table_number(struct buf *out, uint64_t value, bool known)
{
	if (known)
		buf_decimal(out, value);
	else
		buf_char(out, '-');
	buf_char(out, '\t');
}

static inline void table_address(struct buf *out, uint64_t address, bool known)
{
	if (known)
		buf_hex(out, address);
	else
		buf_char(out, '-');
	buf_char(out, '\t');
}

/* A name that we do not control, which is escaped. NULL or "" is shown as "-". */
static inline void table_name(struct buf *out, const char *name)
{
	if (name && *name)
		buf_escaped(out, name, strlen(name), "");
	else
		buf_char(out, '-');
	buf_char(out, '\t');
}

static inline void table_end(struct buf *out)
{
	if (out->size)
		out->data[out->size - 1] = '\n';
}
