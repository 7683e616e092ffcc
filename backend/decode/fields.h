/* A tracepoint's own fields, as text. */
#pragma once

#include "base.h"

struct field;

/* The layout of one tracepoint's raw data. A zeroed struct has no fields. */
struct fields {
	VEC(struct field) list;
	struct buf labels;
	bool big_endian;
};

/* Parses the text of a tracefs `format` file, which need not be well formed. Returns 0 or -ENOMEM. */
int fields_init(struct fields *fields, const struct buf *format, bool big_endian, size_t long_bytes);
void fields_fini(struct fields *fields);
/* Adds `name=value` pairs with spaces between. A field that lies outside the data has the value `-`. */
void fields_print(const struct fields *fields, const uint8_t *raw, size_t raw_size, struct buf *out);
