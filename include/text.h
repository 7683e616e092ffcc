/* Numbers, sizes and times as people type them, names made safe to print, and names near a misspelt one. */
#pragma once

#include "base.h"

/* Decimal, or hexadecimal after 0x. False for anything else, overflow included. */
bool parse_u64(const char *text, uint64_t *value);
/* Accepts only digits of that base: no sign, prefix or space. */
bool parse_digits(const char *text, size_t length, unsigned base, uint64_t *value);
int parse_size(const char *text, uint64_t *bytes, struct error *err);
int parse_duration(const char *text, uint64_t *ns, struct error *err);

/* A size or time as text that parses back to the same number. It is returned by value for use in printf arguments. */
struct short_text {
	char text[32];
};
struct short_text size_text(uint64_t bytes);
struct short_text duration_text(uint64_t ns);

bool has_prefix(const char *text, const char *prefix);
bool has_prefix_nocase(const char *text, const char *prefix);
/* Strips spaces in place. */
char *trim(char *text);
/* Cuts the first word off *text, in place, and leaves *text at the next. "" at the end. */
char *take_word(char **text);
/* The length of the valid UTF-8 character at `bytes`, or 0. */
size_t utf8_length(const char *bytes, size_t size);
/*
 * Appends a name that we do not control, such as a thread's or a symbol's. Bytes that could break a table or start a
 * spreadsheet formula, and any in `extra`, are written as \xNN.
 */
void buf_escaped(struct buf *buf, const char *name, size_t size, const char *extra);
/* Undoes \xNN in place, so that a name can be pasted from a table. */
int unescape(char *value, struct error *err);

/* Keeps the nearest few of the names offered, for "did you mean". */
struct suggestions {
	const char *wanted;
	struct {
		size_t distance;
		char name[128];
	} best[3];
	size_t count;
};

void suggestions_offer(struct suggestions *suggestions, const char *name);
void suggestions_append(const struct suggestions *suggestions, struct error *err);
