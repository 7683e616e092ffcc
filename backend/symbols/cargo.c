/* The programs and the JIT names of a cargo. */
#include "backend/symbols/builds.h"
#include "backend/symbols/cargo_state.h"
#include "backend/symbols/fetch.h"
#include "backend/symbols/locate.h"
#include "text.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct file_facts {
	struct build_id id;
	uint64_t bytes, debug_bytes, modified;
};

struct reached_file {
	struct mapping mapping; /* with its own copy of the file */
	struct file_facts facts;
	int error;
};

struct jit_name {
	uint32_t pid;
	uint64_t start, end;
	bool ambiguous;
	char text[];
};

struct cargo *cargo_new(struct capture *capture)
{
	struct cargo *cargo = calloc(1, sizeof(*cargo));

	if (cargo && (cargo->symbols = symbols_new(capture))) {
		cargo->capture = capture;
		return cargo;
	}
	free(cargo);
	return NULL;
}

void cargo_free(struct cargo *cargo)
{
	if (!cargo)
		return;
	vec_each(item, &cargo->list.items) {
		buf_fini(&item->name);
		buf_fini(&item->text);
		vec_fini(&item->extents);
	}
	map_each(slot, &cargo->files) {
		free(((struct reached_file *)slot->pointer)->mapping.file);
		free(slot->pointer);
	}
	map_each(slot, &cargo->jit_names)
		free(slot->pointer);
	vec_fini(&cargo->list.items);
	vec_fini(&cargo->list.builds);
	map_fini(&cargo->seen);
	map_fini(&cargo->files);
	map_fini(&cargo->jit_names);
	map_fini(&cargo->names);
	buf_fini(&cargo->missing);
	kernel_cargo_fini(&cargo->kernel);
	symbols_free(cargo->symbols);
	free(cargo);
}

struct symbols *cargo_symbols(const struct cargo *cargo)
{
	return cargo->symbols;
}

static void read_facts(int fd, int debug_fd, void *result)
{
	Elf *elf SCOPED(elf_release) = elf_read(fd);
	struct file_facts *facts = result;
	struct stat status;

	/* A recording may say that any file was mapped, and only executables may leave with it. */
	if (!elf || fstat(fd, &status))
		return;
	facts->bytes = (uint64_t)status.st_size;
	if (!elf_build_id(elf, &facts->id))
		facts->modified = (uint64_t)status.st_mtim.tv_sec * NS_PER_S + (uint64_t)status.st_mtim.tv_nsec;
	if (debug_fd >= 0 && !fstat(debug_fd, &status))
		facts->debug_bytes = (uint64_t)status.st_size;
}

static void reach_file(struct cargo *cargo, const struct mapping *mapping)
{
	static const struct file_use use = { .read = read_facts,
					     .result_size = sizeof(struct file_facts),
					     .wants_debug_file = true };
	size_t size = sizeof(*mapping->file) + strlen(mapping->file->path) + 1;
	uint64_t key = symbols_file_key(cargo->symbols, mapping);
	struct reached_file now = { *mapping, .error = 0 }, *known;
	/* A 32-bit process has another vDSO under the same name. */
	uint64_t file_key = mapping_names_file(mapping->file) ? mapping->file->key : key;

	if (map_find(&cargo->seen, key))
		return;
	now.error = map_insert(&cargo->seen, key) ? fetch_mapped(cargo->capture, mapping, &use, &now.facts) : -ENOMEM;
	now.error = now.error || now.facts.bytes ? now.error : -ENOEXEC;
	cargo->failed |= now.error == -ENOMEM;
	known = map_pointer(&cargo->files, file_key);
	if (known) {
		/*
		 * A file that was rewritten in place keeps its identity, so a recording cannot tell its builds apart.
		 */
		if (!known->error && (now.error || now.facts.modified != known->facts.modified ||
				      memcmp(&now.facts.id, &known->facts.id, sizeof(now.facts.id)) != 0))
			known->error = -ESTALE;
		return;
	}
	now.mapping.file = malloc(size);
	known = now.mapping.file ? map_add_zeroed(&cargo->files, file_key, sizeof(*known)) : NULL;
	if (!known) {
		free(now.mapping.file);
		cargo->failed = true;
		return;
	}
	memcpy(now.mapping.file, mapping->file, size);
	*known = now;
}

/* A JIT's map is written anew from the names that the tables give, so it is the same whatever they came from. */
static void reach_jit(struct cargo *cargo, const struct tasks *tasks, uint32_t pid, uint64_t address)
{
	struct location location;
	struct jit_name *name;
	uint64_t key;

	if (symbols_lookup(cargo->symbols, tasks, pid, address, &location) || !location.symbol || !location.provisional)
		return;
	/* A forked child may run code that is in its parent's map. */
	if (location.dso && has_prefix(location.dso, JIT_MAP_PREFIX))
		pid = (uint32_t)strtoul(location.dso + strlen(JIT_MAP_PREFIX), NULL, 10);
	key = hash_bytes(&location.start, sizeof(location.start), pid);
	name = map_pointer(&cargo->jit_names, key);
	if (name) {
		name->ambiguous |= strcmp(name->text, location.symbol) != 0;
		return;
	}
	name = map_add_zeroed(&cargo->jit_names, key, sizeof(*name) + strlen(location.symbol) + 1);
	cargo->failed |= !name;
	if (name) {
		*name = (struct jit_name){ pid, location.start, location.end, strchr(location.symbol, '\n') != NULL };
		memcpy(name->text, location.symbol, strlen(location.symbol) + 1);
	}
}

int cargo_reach(struct cargo *cargo, const struct tasks *tasks, uint32_t pid, uint64_t address, bool traced)
{
	const struct mapping *mapping = pid == NO_PID ? NULL : space_find(tasks_space(tasks, pid), address);
	const struct mapping *in_kernel = mapping ? NULL : space_find(tasks_space(tasks, NO_PID), address);

	if (in_kernel || (!mapping && address >> 63)) {
		cargo_reach_kernel(cargo, tasks, in_kernel, address, traced);
	} else {
		if (mapping && !mapping_is_anonymous(mapping))
			reach_file(cargo, mapping);
		if (!mapping || mapping_is_anonymous(mapping) || has_prefix(mapping->file->path, "/memfd:"))
			reach_jit(cargo, tasks, pid, address);
	}
	return cargo->failed ? -ENOMEM : symbols_error(cargo->symbols);
}

struct cargo_item *cargo_add(struct cargo *cargo, const char *format, ...)
{
	struct cargo_item *item = NULL;
	va_list arguments;
	uint64_t key;
	char *name;
	int length;

	va_start(arguments, format);
	length = vasprintf(&name, format, arguments);
	va_end(arguments);
	cargo->failed |= length < 0;
	if (length < 0)
		return NULL;
	key = hash_bytes(name, (size_t)length, 0);
	if (!map_find(&cargo->names, key)) {
		if (map_set_number(&cargo->names, key, cargo->list.items.count) &&
		    vec_push(&cargo->list.items, (struct cargo_item){ 0 }))
			item = vec_last(&cargo->list.items);
		cargo->failed |= !item;
	}
	if (item)
		buf_printf(&item->name, ".debug%s", name);
	free(name);
	return item;
}

void cargo_add_build(struct cargo *cargo, const char *path, const char *folder, const struct build_id *id)
{
	struct build_id_text hex = build_id_text(id);
	struct cargo_item *link = cargo_add(cargo, "/.build-id/%.2s/%s", hex.text, hex.text + 2);

	if (link) {
		link->is_link = true;
		buf_printf(&link->text, "../..%s/%s", folder, hex.text);
	}
	cargo->failed |= !vec_push(&cargo->list.builds, (struct cargo_build){ path, *id });
}

void cargo_add_missing(struct cargo *cargo, const char *path, int error)
{
	buf_escaped(&cargo->missing, path, strlen(path), "");
	buf_printf(&cargo->missing, "\t%s\n", symbols_reason(error));
}

static void set_source(struct cargo *cargo, struct cargo_item *item, const struct reached_file *file, bool debug)
{
	if (!item)
		return;
	item->mapping = file->mapping;
	item->is_debug_file = debug;
	item->source_bytes = debug ? file->facts.debug_bytes : file->facts.bytes;
	cargo->failed |= !vec_push(&item->extents, (struct section){ 0, item->source_bytes });
}

static void list_file(struct cargo *cargo, const struct reached_file *file)
{
	const char *path = file->mapping.file->path, *build;
	struct build_id_text hex = build_id_text(&file->facts.id);
	bool is_vdso = !strcmp(path, VDSO_NAME);
	struct cargo_item *link;
	SCOPED_BUF(folder);
	SCOPED_BUF(alias);

	carried_add_folder(file->mapping.file, &folder);
	carried_add_alias(file->mapping.file, &alias);
	build = file->facts.id.size ? hex.text : buf_text(&alias);
	set_source(cargo, cargo_add(cargo, "%s/%s/%s", buf_text(&folder), build, is_vdso ? "vdso" : "elf"), file,
		   false);
	if (file->facts.debug_bytes)
		set_source(cargo, cargo_add(cargo, "%s/%s/debug", buf_text(&folder), build), file, true);
	if (file->facts.id.size)
		cargo_add_build(cargo, path, buf_text(&folder), &file->facts.id);
	if (file->facts.id.size && !is_vdso &&
	    (link = cargo_add(cargo, "%s/%s", buf_text(&folder), buf_text(&alias)))) {
		link->is_link = true;
		buf_str(&link->text, build);
	}
	cargo->failed |= folder.failed || alias.failed;
}

static void list_jit_names(struct cargo *cargo)
{
	struct map places = { 0 }; /* from a pid to its item's index */

	map_each(slot, &cargo->jit_names) {
		const struct jit_name *name = slot->pointer;
		const struct map_slot *place;

		if (name->ambiguous)
			continue;
		if (!map_find(&places, name->pid) && cargo_add(cargo, JIT_MAP_PREFIX "%u.map", name->pid))
			cargo->failed |= !map_set_number(&places, name->pid, cargo->list.items.count - 1);
		place = map_find(&places, name->pid);
		if (place)
			buf_printf(&cargo->list.items.items[place->number].text, "%" PRIx64 " %" PRIx64 " %s\n",
				   name->start, name->end - name->start, name->text);
	}
	map_fini(&places);
}

const struct cargo_list *cargo_finish(struct cargo *cargo)
{
	struct cargo_item *missing;

	map_each(slot, &cargo->files) {
		const struct reached_file *file = slot->pointer;

		if (file->error)
			cargo_add_missing(cargo, file->mapping.file->path, file->error);
		else
			list_file(cargo, file);
	}
	list_jit_names(cargo);
	cargo_list_kernel(cargo);
	missing = cargo_add(cargo, "/missing");
	if (missing) {
		buf_str(&missing->text, "path\treason\n");
		buf_append(&missing->text, &cargo->missing);
	}
	vec_each(item, &cargo->list.items) {
		buf_text(&item->name);
		buf_text(&item->text);
		cargo->failed |= item->name.failed || item->text.failed;
	}
	return cargo->failed || cargo->missing.failed ? NULL : &cargo->list;
}

struct reading {
	struct section range;
	uint64_t source_bytes;
	bool debug;
	char *bytes;
	int error;
};

static void read_range(int fd, int debug_fd, void *result)
{
	struct reading *reading = result;
	struct stat status;
	ssize_t got = 1;

	fd = reading->debug ? debug_fd : fd;
	reading->bytes = malloc(reading->range.size);
	if (!reading->bytes)
		reading->error = -ENOMEM;
	else if (fd < 0 || fstat(fd, &status) ||
		 (reading->source_bytes && (uint64_t)status.st_size != reading->source_bytes))
		reading->error = -ESTALE;
	for (uint64_t done = 0; !reading->error && done < reading->range.size; done += (uint64_t)got) {
		got = pread(fd, reading->bytes + done, reading->range.size - done,
			    (off_t)(reading->range.offset + done));
		reading->error = got > 0 ? 0 : -EIO;
	}
}

static void discard_range(void *result)
{
	free(((struct reading *)result)->bytes);
}

int cargo_read(struct cargo *cargo, const struct cargo_item *item, struct section range, struct buf *out)
{
	static const struct file_use uses[] = {
		{ read_range, discard_range, sizeof(struct reading), .wants_debug_file = false },
		{ read_range, discard_range, sizeof(struct reading), .wants_debug_file = true }
	};
	struct reading reading = { range, item->source_bytes, item->is_debug_file, NULL, 0 };
	int result =
		fetch_mapped(cargo->capture, &item->mapping, &uses[item->is_debug_file], &reading) ?: reading.error;

	if (!result)
		buf_add(out, reading.bytes, range.size);
	discard_range(&reading);
	return out->failed ? -ENOMEM : result;
}
