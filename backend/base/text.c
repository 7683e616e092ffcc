#include "text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#define DIGITS "0123456789"

struct unit {
	const char *names; /* the first is the one we print */
	uint64_t factor;
};

static const struct unit size_units[] = {
	{ "T TB TiB", GIB * 1024 }, { "G GB GiB", GIB }, { "M MB MiB", MIB }, { "K KB KiB", KIB }, { " B", 1 }, { 0 },
};

static const struct unit time_units[] = {
	{ "h", 3600 * NS_PER_S },
	{ "min m", 60 * NS_PER_S },
	{ "s sec", NS_PER_S },
	{ "ms msec", NS_PER_MS },
	{ "us usec", 1000 },
	{ "ns nsec", 1 },
	{ 0 },
};

bool parse_digits(const char *text, size_t length, unsigned base, uint64_t *value)
{
	*value = 0;
	for (size_t i = 0; i < length; i++) {
		int c = tolower((unsigned char)text[i]);
		unsigned digit = isdigit(c) ? (unsigned)(c - '0') : isxdigit(c) ? (unsigned)(c - 'a' + 10) : base;

		if (digit >= base || __builtin_mul_overflow(*value, base, value) ||
		    __builtin_add_overflow(*value, digit, value))
			return false;
	}
	return length > 0;
}

bool parse_u64(const char *text, uint64_t *value)
{
	if (has_prefix_nocase(text, "0x"))
		return parse_digits(text + 2, strlen(text) - 2, 16, value);
	return parse_digits(text, strlen(text), 10, value);
}

static uint64_t unit_factor(const struct unit *units, const char *name)
{
	for (; units->names; units++) {
		for (const char *word = units->names; *word; word = strchrnul(word, ' '), word += *word != '\0') {
			size_t length = strcspn(word, " ");

			if (length == strlen(name) && !strncasecmp(word, name, length))
				return units->factor;
		}
	}
	return 0;
}

/* A number, perhaps with a fraction, then a unit. */
static int parse_quantity(const char *text, const struct unit *units, uint64_t *value)
{
	size_t whole = strspn(text, DIGITS), places = text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;
	const char *unit = text + whole + (places ? places + 1 : 0);
	uint64_t factor = unit_factor(units, unit + strspn(unit, " ")), fraction = 0, divisor = 1;

	/* "4.096" is a fraction to some and four thousand to others, so a fraction needs a unit. */
	if (!whole || !factor || places > 6 || (places && factor == 1))
		return -EINVAL;
	if (places)
		parse_digits(text + whole + 1, places, 10, &fraction);
	for (size_t i = 0; i < places; i++)
		divisor *= 10;
	if (!parse_digits(text, whole, 10, value) || __builtin_mul_overflow(*value, factor, value) ||
	    *value > (uint64_t)1 << 60)
		return -ERANGE;
	*value += fraction * factor / divisor;
	return 0;
}

int parse_size(const char *text, uint64_t *bytes, struct error *err)
{
	int result = parse_quantity(text, size_units, bytes);

	if (result == -ERANGE)
		return error_at(err, text, EINVAL, "the size '%.64s' is too large", text);
	if (result)
		return error_at(err, text, EINVAL, "'%.64s' is not a size; write one like 512K, 8M or 1G", text);
	return 0;
}

int parse_duration(const char *text, uint64_t *ns, struct error *err)
{
	int result = parse_quantity(text, time_units, ns);

	if (result == -ERANGE)
		return error_at(err, text, EINVAL, "the time '%.64s' is too large", text);
	if (result)
		return error_at(err, text, EINVAL, "'%.64s' is not a time; give it a unit, like 100ms or 1s", text);
	return 0;
}

static struct short_text quantity_text(uint64_t value, const struct unit *unit)
{
	struct short_text out;

	while (unit->factor > 1 && (!value || value % unit->factor))
		unit++;
	snprintf(out.text, sizeof(out.text), "%" PRIu64 "%.*s", value / unit->factor, (int)strcspn(unit->names, " "),
		 unit->names);
	return out;
}

struct short_text size_text(uint64_t bytes)
{
	return quantity_text(bytes, size_units);
}

struct short_text duration_text(uint64_t ns)
{
	return quantity_text(ns, time_units + 2);
}

bool has_prefix(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool has_prefix_nocase(const char *text, const char *prefix)
{
	return !strncasecmp(text, prefix, strlen(prefix));
}

char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

char *take_word(char **text)
{
	char *word = *text + strspn(*text, " \t"), *end = word + strcspn(word, " \t");

	*text = end + strspn(end, " \t");
	*end = '\0';
	return word;
}

size_t utf8_length(const char *bytes, size_t size)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *b = (const unsigned char *)bytes;
	size_t length = b[0] < 0x80 ? 1 : b[0] < 0xc0 ? 0 : b[0] < 0xe0 ? 2 : b[0] < 0xf0 ? 3 : b[0] < 0xf8 ? 4 : 0;
	uint32_t point = b[0] & (0xffu >> (length + 1));

	if (length < 2 || length > size)
		return length == 1;
	for (size_t i = 1; i < length; i++) {
		if ((b[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (b[i] & 0x3f);
	}
	/* U+FFFE and U+FFFF are no characters, and XML refuses them. */
	if (point < smallest[length] || point > 0x10ffff || (point >= 0xd800 && point < 0xe000) ||
	    (point | 1) == 0xffff)
		return 0;
	return length;
}

void buf_escaped(struct buf *buf, const char *name, size_t size, const char *extra)
{
	size_t plain = 0, ordinary = 0;

	/* Most names are letters and the like from start to end. */
	while (ordinary < size &&
	       (name[ordinary] >= '_' ? name[ordinary] <= 'z' : name[ordinary] >= '0' && name[ordinary] <= '9'))
		ordinary++;
	for (size_t i = ordinary, length; i < size; i += length) {
		unsigned char c = (unsigned char)name[i];
		bool control;

		length = c < 0x80 ? 1 : utf8_length(name + i, size - i);
		control = c < 0x20 || c == 0x7f || (length == 2 && c == 0xc2 && (unsigned char)name[i + 1] < 0xa0);
		if (length && !control && c != '\\' && !(*extra && strchr(extra, c)) && !(i == 0 && strchr("=+-@", c)))
			continue;
		buf_add(buf, name + plain, i - plain);
		buf_printf(buf, "\\x%02x", c);
		length = 1;
		plain = i + 1;
	}
	buf_add(buf, name + plain, size - plain);
}

int unescape(char *value, struct error *err)
{
	char *out = value;

	for (const char *in = value; *in; in++) {
		uint64_t byte = (unsigned char)*in;

		if (*in == '\\') {
			if (in[1] != 'x' || !parse_digits(in + 2, 2, 16, &byte) || !byte)
				return error_set(err, EINVAL, "a backslash must begin \\xNN, from \\x01 to \\xff");
			in += 3;
		}
		*out++ = (char)byte;
	}
	*out = 0;
	return 0;
}
