/* Reading a feature's bytes. Past the end it gives zeros and NULL, and remembers. */
#pragma once

#include "base.h"

struct parser {
	const char *at;
	size_t left;
	bool swapped, failed;
};

static inline const char *parser_take(struct parser *parser, uint64_t size)
{
	const char *start = parser->at;

	parser->failed |= size > parser->left || !start;
	if (parser->failed)
		return NULL;
	parser->at += size;
	parser->left -= size;
	return start;
}

static inline uint32_t parser_u32(struct parser *parser)
{
	const char *bytes = parser_take(parser, 4);

	return !bytes ? 0 : parser->swapped ? __builtin_bswap32(load_u32(bytes)) : load_u32(bytes);
}

static inline uint64_t parser_u64(struct parser *parser)
{
	const char *bytes = parser_take(parser, 8);

	return !bytes ? 0 : parser->swapped ? __builtin_bswap64(load_u64(bytes)) : load_u64(bytes);
}

/* One that ends at its NUL. */
static inline const char *parser_text(struct parser *parser)
{
	const char *text = parser_take(parser, parser->at ? strnlen(parser->at, parser->left) + 1 : 1);

	return text ? text : "";
}
