/*
 * Reads the fields of a feature section. A read past the end gives zero or NULL and sets `failed`, so that the caller
 * can check once.
 */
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

/* Takes a string that ends with a NUL. Gives "" after a failure. */
static inline const char *parser_text(struct parser *parser)
{
	const char *text = parser_take(parser, parser->at ? strnlen(parser->at, parser->left) + 1 : 1);

	return text ? text : "";
}
