#include "backend/symbols/fetch.h"
#include "backend/symbols/jit.h"
#include "backend/symbols/locate.h"
#include "backend/symbols/reader.h"
#include "files.h"

/* Past this a reader starts afresh, so that one that runs for days stays small. */
#define MAX_MAPPED_FILES 8192

struct symbols *symbols_new(struct capture *capture)
{
	struct symbols *symbols = calloc(1, sizeof(*symbols));

	if (symbols)
		*symbols = (struct symbols){ .refs = 1, .capture = capture_get(capture) };
	return symbols;
}

struct symbols *symbols_share(struct symbols *symbols, struct capture *capture)
{
	if (!symbols || symbols->capture != capture)
		return symbols_new(capture);
	symbols->refs++;
	return symbols;
}

static void drop_images(struct symbols *symbols)
{
	map_each(slot, &symbols->images)
		image_put(slot->pointer);
	map_fini(&symbols->images);
	symbols->last.tasks = NULL;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	/* The cached answer may refer to the caller's tasks, which may be freed next. */
	symbols->last.tasks = NULL;
	if (--symbols->refs)
		return;
	drop_images(symbols);
	jits_fini(&symbols->jits);
	symbols_drop_copies(symbols);
	symbols_drop_frames(symbols);
	symbols_drop_sources(symbols);
	image_put(symbols->kernel.image);
	capture_put(symbols->capture);
	free(symbols);
}

static void read_image(int fd, int debug_fd, void *image)
{
	*(struct image **)image = image_of_elf(fd, debug_fd);
}

static void discard_image(void *image)
{
	image_put(*(struct image **)image);
}

const struct image *symbols_image(struct symbols *symbols, const struct mapping *mapping)
{
	static const struct file_use use = { read_image, discard_image, sizeof(struct image *),
					     .wants_debug_file = true };
	uint64_t key = locate_key(symbols->capture, mapping);
	struct map_slot *slot = map_find(&symbols->images, key);
	struct image *image = NULL;
	int error;

	if (slot)
		return slot->pointer;
	if (symbols->images.count >= MAX_MAPPED_FILES)
		drop_images(symbols);
	slot = map_insert(&symbols->images, key);
	error = slot ? fetch_mapped(symbols->capture, mapping, &use, &image) : -ENOMEM;
	symbols->failed |= error == -ENOMEM || (!error && !image);
	if (slot)
		slot->pointer = image;
	return image;
}

bool mapping_is_anonymous(const struct mapping *mapping)
{
	return !mapping_names_file(mapping->file) && strcmp(mapping->file->path, VDSO_NAME) != 0;
}

/* Some compilers number the parts, as in main.cold.1. */
static bool is_cold(const char *symbol)
{
	const char *suffix = strstr(symbol, COLD_SUFFIX), *rest = suffix ? suffix + strlen(COLD_SUFFIX) : NULL;

	return rest && !rest[strspn(rest, ".0123456789")];
}

/* False if the mapping is not of an executable that we have. */
static bool look_in_file(struct symbols *symbols, const struct mapping *mapping, uint64_t address,
			 struct location *location, uint64_t *before, uint64_t *after)
{
	const struct image *image = mapping_is_anonymous(mapping) ? NULL : symbols_image(symbols, mapping);
	uint64_t offset = address - mapping->start + mapping->offset;
	const struct image_segment *segment = image ? image_segment(image, offset) : NULL;
	struct symbol *symbol, *owner;

	if (!segment)
		return false;
	offset -= segment->offset;
	symbol = symbol_table_find(&image->table, segment->address + offset, before, after);
	location->symbol = symbol ? symbol_name(&image->table, symbol) : NULL;
	owner = symbol ? symbol_owner(symbol) : NULL;
	location->owner = owner ? symbol_name(&image->table, owner) : NULL;
	location->cold = symbol && is_cold(image->table.names.data + symbol->name);
	*before = min_u64(*before, offset);
	*after = min_u64(*after, segment->size - offset);
	return true;
}

static void look_up(struct symbols *symbols, const struct tasks *tasks, uint32_t pid, uint64_t address,
		    struct location *location)
{
	const struct space *kernel = tasks_space(tasks, NO_PID);
	const struct mapping *mapping = pid == NO_PID ? NULL : space_find(tasks_space(tasks, pid), address);
	uint64_t before = 0, after = 1;
	bool in_kernel = false;

	*location = (struct location){ .dso = mapping ? mapping->file->path : NULL };
	if (!mapping) {
		mapping = space_find(kernel, address);
		in_kernel = mapping || address >> 63;
	}
	if (in_kernel) {
		if (kernel)
			kernel_load(&symbols->kernel, symbols->capture, kernel);
		kernel_lookup(&symbols->kernel, mapping, address, location, &before, &after);
		kernel_lookup_code(tasks->kernel_code, address, location, &before, &after);
		location->cold = location->symbol && is_cold(location->symbol);
	} else if (!mapping || !look_in_file(symbols, mapping, address, location, &before, &after)) {
		location->provisional =
			!mapping || mapping_is_anonymous(mapping) || has_prefix(mapping->file->path, "/memfd:");
		if (location->provisional && pid != NO_PID)
			jits_lookup(&symbols->jits, symbols->capture, tasks, pid, mapping, address, location);
	}
	location->start = address - (mapping ? min_u64(before, address - mapping->start) : 0);
	location->end = address + (mapping ? min_u64(after, mapping->end - address) : 1);
}

int symbols_error(const struct symbols *symbols)
{
	return symbols->failed || symbols->kernel.failed || symbols->jits.failed ? -ENOMEM : 0;
}

int symbols_lookup(struct symbols *symbols, const struct tasks *tasks, uint32_t pid, uint64_t address,
		   struct location *location)
{
	const struct space *space = tasks_space(tasks, pid);

	if (symbols->last.tasks == tasks && symbols->last.versions == tasks->versions && symbols->last.space == space &&
	    address >= symbols->last.location.start && address < symbols->last.location.end) {
		*location = symbols->last.location;
		return symbols_error(symbols);
	}
	look_up(symbols, tasks, pid, address, location);
	symbols->last.tasks = location->provisional ? NULL : tasks;
	symbols->last.versions = tasks->versions;
	symbols->last.space = space;
	symbols->last.location = *location;
	return symbols_error(symbols);
}
