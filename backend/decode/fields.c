#include "backend/decode/fields.h"

#include "text.h"

#include <event-parse.h>
#include <regex.h>

#define MAX_FIELDS 256
#define LONGEST_LINE 400

#define WORD "[A-Za-z_][A-Za-z0-9_]*"
#define FIELD_LINE                                                                                                     \
	"^\tfield:" WORD "( " WORD "| ?\\*(const)?)*(\\[\\])? ?[ *]" WORD "(\\[[0-9]{0,5}\\])?;"                       \
	"\toffset:[0-9]{1,5};\tsize:[0-9]{1,5};(\tsigned:[01];)?$"

enum field_place { PLACE_FIXED, PLACE_DYNAMIC, PLACE_RELATIVE };
enum field_style { STYLE_UNSIGNED, STYLE_SIGNED, STYLE_ADDRESS, STYLE_TEXT };

struct field {
	size_t label, label_size; /* in `labels` */
	size_t offset, size, element_size;
	enum field_place place;
	enum field_style style;
	bool array;
};

/* Older kernels leave an array's length as an expression, which the field's size makes needless. */
static void drop_length_expression(char *line)
{
	char *close = strstr(line, "];"), *open = close ? memrchr(line, '[', (size_t)(close - line)) : NULL;

	if (open && open + 1 + strspn(open + 1, "0123456789") != close)
		memmove(open + 1, close, strlen(close) + 1);
}

/* libtraceevent trusts its input, so it is given only declarations of a plain shape, and no print format. */
static void vet_format(const struct buf *format, struct buf *out)
{
	size_t count = 0;
	regex_t shape;

	if (regcomp(&shape, FIELD_LINE, REG_EXTENDED | REG_NOSUB)) {
		out->failed = true;
		return;
	}
	buf_str(out, "name: event\nID: 1\nformat:\n\tfield:short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n");
	for (size_t at = 0, length; at < format->size && count < MAX_FIELDS; at += length + 1) {
		const char *start = format->data + at, *end = memchr(start, '\n', format->size - at);
		char line[LONGEST_LINE] = "";

		length = end ? (size_t)(end - start) : format->size - at;
		memcpy(line, start, length < sizeof(line) ? length : 0);
		drop_length_expression(line);
		if (!regexec(&shape, line, 0, NULL, 0) && !strstr(line, " common_") && !strstr(line, "__attribute__")) {
			buf_printf(out, "%s\n", line);
			count++;
		}
	}
	buf_str(out, "\nprint fmt: \"\"\n");
	regfree(&shape);
}

static bool is_word_size(size_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static struct field field_of(const struct tep_format_field *parsed)
{
	struct field field = { .offset = (size_t)parsed->offset, .size = (size_t)parsed->size };

	if (has_prefix(parsed->type, "__data_loc") || has_prefix(parsed->type, "__rel_loc"))
		field.place = has_prefix(parsed->type, "__rel_loc") ? PLACE_RELATIVE : PLACE_DYNAMIC;
	field.array = parsed->flags & TEP_FIELD_IS_ARRAY || field.place != PLACE_FIXED || !is_word_size(field.size);
	field.element_size = field.array ? parsed->elementsize : field.size;
	if (!is_word_size(field.element_size))
		field.element_size = 1;
	if (parsed->flags & TEP_FIELD_IS_POINTER)
		field.style = STYLE_ADDRESS;
	else if (field.array && strstr(parsed->type, "char") && !strstr(parsed->type, "unsigned"))
		field.style = STYLE_TEXT;
	else if (parsed->flags & TEP_FIELD_IS_SIGNED)
		field.style = STYLE_SIGNED;
	return field;
}

int fields_init(struct fields *fields, const struct buf *format, bool big_endian, size_t long_bytes)
{
	/* The library's parser keeps its place in globals. */
	static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER;
	struct tep_event *event = NULL;
	struct tep_handle *parser;
	SCOPED_BUF(vetted);

	*fields = (struct fields){ .big_endian = big_endian };
	if (!format->size)
		return 0;
	vet_format(format, &vetted);
	GUARD(&parser_lock);
	parser = vetted.failed ? NULL : tep_alloc();
	if (!parser)
		return -ENOMEM;
	tep_set_long_size(parser, (int)long_bytes);
	tep_parse_format(parser, &event, vetted.data, vetted.size, "system");
	for (const struct tep_format_field *parsed = event ? event->format.fields : NULL; parsed;
	     parsed = parsed->next) {
		struct field field = field_of(parsed);

		field.label = fields->labels.size;
		buf_printf(&fields->labels, "%s%s=", field.label ? " " : "", parsed->name);
		field.label_size = fields->labels.size - field.label;
		fields->labels.failed |= !vec_push(&fields->list, field);
	}
	tep_free(parser);
	return fields->labels.failed ? -ENOMEM : 0;
}

void fields_fini(struct fields *fields)
{
	vec_fini(&fields->list);
	buf_fini(&fields->labels);
}

static uint64_t load_number(const uint8_t *bytes, size_t size, bool big_endian)
{
	bool swapped = big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	uint64_t value = size == 8   ? load_u64(bytes)
			 : size == 4 ? load_u32(bytes)
			 : size == 2 ? load_u16(bytes)
				     : *bytes;

	return swapped ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

static void print_number(const struct field *field, const uint8_t *bytes, bool big_endian, struct buf *out)
{
	uint64_t value = load_number(bytes, field->element_size, big_endian);
	uint64_t sign = (uint64_t)1 << ((8 * field->element_size - 1) & 63);

	if (field->style == STYLE_ADDRESS) {
		buf_hex(out, value);
	} else if (field->style == STYLE_SIGNED && value & sign) {
		buf_char(out, '-');
		buf_decimal(out, 2 * sign - value);
	} else {
		buf_decimal(out, value);
	}
}

static void print_array(const struct field *field, const uint8_t *bytes, size_t size, bool big_endian, struct buf *out)
{
	buf_char(out, '[');
	for (size_t at = 0; at + field->element_size <= size; at += field->element_size) {
		if (at)
			buf_char(out, ',');
		print_number(field, bytes + at, big_endian, out);
	}
	buf_char(out, ']');
}

/* Where the field's value lies. False if that is outside the data. */
static bool place_value(const struct field *field, const uint8_t *raw, size_t raw_size, bool big_endian, size_t *offset,
			size_t *size)
{
	*offset = field->offset;
	*size = field->size;
	if (*offset + *size > raw_size || (field->place != PLACE_FIXED && *size != 4))
		return false;
	if (field->place != PLACE_FIXED) {
		uint64_t where = load_number(raw + *offset, 4, big_endian);

		*offset = (where & 0xffff) + (field->place == PLACE_RELATIVE ? *offset + 4 : 0);
		*size = where >> 16;
	} else if (!*size) {
		*size = raw_size - *offset;
	}
	return *offset + *size <= raw_size;
}

void fields_print(const struct fields *fields, const uint8_t *raw, size_t raw_size, struct buf *out)
{
	vec_each(field, &fields->list) {
		size_t offset, size;

		buf_add(out, fields->labels.data + field->label, field->label_size);
		if (!place_value(field, raw, raw_size, fields->big_endian, &offset, &size))
			buf_char(out, '-');
		else if (field->style == STYLE_TEXT)
			buf_escaped(out, (const char *)raw + offset, strnlen((const char *)raw + offset, size), " ");
		else if (field->array)
			print_array(field, raw + offset, size, fields->big_endian, out);
		else
			print_number(field, raw + offset, fields->big_endian, out);
	}
}
