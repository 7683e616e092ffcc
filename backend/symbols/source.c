/* A reader's way from an address in a process to its place in a file, and from there to the source. */
#include "backend/symbols/builds.h"
#include "backend/symbols/debug_info.h"
#include "backend/symbols/fetch.h"
#include "backend/symbols/reader.h"

/* Past this a reader starts afresh, so that one that runs for days stays small. */
#define MAX_FILES 4096

/* What one reader knows of one mapped file. Each part is fetched when it is first asked for. */
struct source_file {
	bool asked_for_id, asked_for_info;
	struct build_id id;
	struct debug_info *info;
};

struct sources {
	struct map files; /* by symbols_file_key */
	source_frame_list frames;
};

struct fetched {
	struct debug_info *info;
	int error;
};

static void drop_files(struct sources *sources)
{
	map_each(slot, &sources->files) {
		debug_info_put(((struct source_file *)slot->pointer)->info);
		free(slot->pointer);
	}
	map_fini(&sources->files);
}

void symbols_drop_sources(struct symbols *symbols)
{
	if (!symbols->sources)
		return;
	drop_files(symbols->sources);
	vec_fini(&symbols->sources->frames);
	free(symbols->sources);
}

static struct sources *sources_of(struct symbols *symbols)
{
	if (!symbols->sources)
		symbols->sources = calloc(1, sizeof(*symbols->sources));
	symbols->failed |= !symbols->sources;
	return symbols->sources;
}

static struct source_file *file_of(struct symbols *symbols, const struct mapping *mapping)
{
	struct sources *sources = sources_of(symbols);
	uint64_t key = symbols_file_key(symbols, mapping);
	struct source_file *file = sources ? map_pointer(&sources->files, key) : NULL;

	if (file || !sources)
		return file;
	if (sources->files.count >= MAX_FILES)
		drop_files(sources);
	file = map_add_zeroed(&sources->files, key, sizeof(*file));
	symbols->failed |= !file;
	return file;
}

/* Turns an address in the mapping into one in its ELF file. False if that file is not to be had. */
static bool to_file_address(struct symbols *symbols, const struct mapping *mapping, uint64_t *address)
{
	const struct image *image = mapping && !mapping_is_anonymous(mapping) ? symbols_image(symbols, mapping) : NULL;
	uint64_t offset = image ? *address - mapping->start + mapping->offset : 0;
	const struct image_segment *segment = image ? image_segment(image, offset) : NULL;

	if (segment)
		*address = offset - segment->offset + segment->address;
	return segment != NULL;
}

static const struct mapping *user_mapping(const struct tasks *tasks, uint32_t pid, uint64_t address)
{
	return pid == NO_PID ? NULL : space_find(tasks_space(tasks, pid), address);
}

uint64_t symbols_address(struct symbols *symbols, const struct tasks *tasks, uint32_t pid, uint64_t address)
{
	to_file_address(symbols, user_mapping(tasks, pid, address), &address);
	return address;
}

int symbols_place(struct symbols *symbols, const struct tasks *tasks, uint32_t pid, uint64_t address,
		  struct code_place *place)
{
	const struct mapping *user = user_mapping(tasks, pid, address);
	struct source_file *file;

	*place = (struct code_place){ .mapping = user ? user : space_find(tasks_space(tasks, NO_PID), address),
				      .address = address };
	place->in_file = to_file_address(symbols, user, &place->address);
	file = place->mapping && !(user && mapping_is_anonymous(user)) ? file_of(symbols, place->mapping) : NULL;
	if (file && !file->asked_for_id) {
		int result = user ? symbols_find_file(symbols, user, &file->id)
				  : symbols_find_kernel(symbols, tasks, place->mapping, &file->id);

		symbols->failed |= result == -ENOMEM;
		file->asked_for_id = true;
	}
	if (file)
		place->build_id = file->id;
	return symbols_error(symbols);
}

static void read_info(int fd, int debug_fd, void *result)
{
	struct fetched *fetched = result;

	fetched->error = debug_info_get(fd, debug_fd, &fetched->info);
}

static void discard_info(void *result)
{
	debug_info_put(((struct fetched *)result)->info);
}

static struct debug_info *info_of(struct symbols *symbols, const struct mapping *mapping)
{
	static const struct file_use use = { read_info, discard_info, sizeof(struct fetched),
					     .wants_debug_file = true };
	struct source_file *file = file_of(symbols, mapping);
	struct fetched fetched = { 0 };

	if (file && !file->asked_for_info) {
		int result = fetch_mapped(symbols->capture, mapping, &use, &fetched);

		symbols->failed |= result == -ENOMEM || fetched.error == -ENOMEM;
		file->info = fetched.info;
		file->asked_for_info = true;
	}
	return file ? file->info : NULL;
}

int symbols_source(struct symbols *symbols, const struct tasks *tasks, uint32_t pid, uint64_t address,
		   struct code_source *source)
{
	static const struct source_frame unknown;
	const struct mapping *mapping = user_mapping(tasks, pid, address);
	struct sources *sources = sources_of(symbols);
	uint64_t in_file = address;
	struct debug_info *info = to_file_address(symbols, mapping, &in_file) ? info_of(symbols, mapping) : NULL;

	symbols_lookup(symbols, tasks, pid, address, &source->location);
	source->frames = &unknown;
	source->count = 1;
	if (!sources)
		return -ENOMEM;
	sources->frames.count = 0;
	symbols->failed |= info && debug_info_find(info, in_file, &sources->frames);
	if (!sources->frames.count && !vec_push(&sources->frames, unknown)) {
		symbols->failed = true;
		return -ENOMEM;
	}
	/* The symbol has the last word, so that a function has one name with and without its inlined frames. */
	if (source->location.symbol)
		vec_last(&sources->frames)->function = source->location.symbol;
	source->frames = sources->frames.items;
	source->count = sources->frames.count;
	return symbols_error(symbols);
}
