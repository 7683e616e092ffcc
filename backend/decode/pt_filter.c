#include "backend/decode/pt_filter.h"

/* ACTION START[/SIZE][@FILE]. Returns the text after it, or NULL if it is malformed. */
static const char *read_filter(const char *text, struct pt_filter *filter)
{
	char *rest;

	*filter = (struct pt_filter){ .kind = has_prefix(text, "filter ") ? PT_RANGE_FILTER : PT_RANGE_STOP };
	if (filter->kind == PT_RANGE_STOP && !has_prefix(text, "stop ") && !has_prefix(text, "tracestop "))
		return NULL;
	filter->start = strtoull(strchr(text, ' '), &rest, 0);
	if (*rest == '/')
		filter->size = strtoull(rest + 1, &rest, 0);
	if (*rest == '@') {
		filter->path = ++rest;
		filter->path_length = strcspn(rest, ", ");
	}
	return filter->size ? rest + filter->path_length : NULL;
}

void pt_filters_read(const struct trace_info *info, struct pt_filters *filters)
{
	const char *text;

	filters->count = 0;
	if (info->tracer != &tracer_pt || info->word_count <= PT_INFO_WORDS ||
	    !trace_info_word(info, PT_INFO_FILTER_LENGTH))
		return;
	text = (const char *)info->words + sizeof(uint64_t) * PT_INFO_WORDS;
	if (!memchr(text, 0, sizeof(uint64_t) * (info->word_count - PT_INFO_WORDS)))
		return;
	while (*text && filters->count < PT_RANGES) {
		text = read_filter(text, &filters->items[filters->count++]);
		if (!text) {
			filters->count = 0;
			return;
		}
		text += strspn(text, ", ");
	}
}

/*
 * The kernel compares inodes, which the filter's text lacks. The same path is the best sign of the same file. Failing
 * that the last part must do, since the filter's path may be relative or lead through a linked folder.
 */
static int likeness(const struct pt_filter *filter, const char *path)
{
	const char *slash = memrchr(filter->path, '/', filter->path_length), *name = slash ? slash + 1 : filter->path;
	size_t name_length = filter->path_length - (size_t)(name - filter->path);
	const char *mapped_name = strrchr(path, '/');

	if (strlen(path) == filter->path_length && !memcmp(path, filter->path, filter->path_length))
		return 2;
	return mapped_name && strlen(mapped_name + 1) == name_length && !memcmp(mapped_name + 1, name, name_length);
}

/* Like the kernel, this takes the newest mapping of code that overlaps the filter, and cuts the range to fit it. */
static bool place_in_file(const struct pt_filter *filter, const struct space *space, struct pt_range *range)
{
	uint64_t last = filter->start + (filter->size - 1), best_ns = 0;
	int best = 0;

	space_each(mapping, space) {
		uint64_t mapped_last = mapping->offset + (mapping->end - mapping->start - 1);
		int like = likeness(filter, mapping->file->path);

		if (!like || like < best || (like == best && mapping->file->time_ns < best_ns) ||
		    mapping->file->misc & PERF_RECORD_MISC_MMAP_DATA || last < mapping->offset ||
		    filter->start > mapped_last)
			continue;
		best = like;
		best_ns = mapping->file->time_ns;
		range->first = mapping->start + (max_u64(filter->start, mapping->offset) - mapping->offset);
		range->last = mapping->start + (min_u64(last, mapped_last) - mapping->offset);
	}
	return best;
}

void pt_filters_place(const struct pt_filters *filters, const struct space *space, struct pt_ranges *ranges)
{
	memset(ranges, 0, sizeof(*ranges));
	for (size_t i = 0; i < filters->count; i++) {
		const struct pt_filter *filter = &filters->items[i];
		struct pt_range range = { filter->kind, filter->start, filter->start + (filter->size - 1) };

		if (!filter->path_length || place_in_file(filter, space, &range))
			ranges->items[ranges->count++] = range;
	}
}
