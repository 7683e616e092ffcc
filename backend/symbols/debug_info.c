#include "backend/symbols/debug_info.h"

#include "backend/machine/elf_file.h"
#include "backend/symbols/file_cache.h"
#include "files.h"
#include "resident.h"
#include "text.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

struct debug_info {
	struct cache_entry cached;
	/* The supplement is the file into which dwz moves what several debug files have in common. */
	Elf *elf, *supplement_elf;
	Dwarf *dwarf, *supplement;
	pthread_mutex_t lock; /* libdw and the index both change as they are read */
	struct dwarf_index index;
};

static void info_free(struct cache_entry *entry)
{
	struct debug_info *info = CONTAINER_OF(entry, struct debug_info, cached);

	dwarf_index_fini(&info->index);
	dwarf_end(info->dwarf);
	dwarf_end(info->supplement);
	elf_release(&info->elf);
	elf_release(&info->supplement_elf);
	pthread_mutex_destroy(&info->lock);
	free(info);
}

static struct file_cache cache = { info_free, .idle_bytes = 256 * MIB, .idle_entries = 64,
				   .lock = PTHREAD_MUTEX_INITIALIZER };

void debug_info_put(struct debug_info *info)
{
	if (info)
		file_cache_put(&cache, &info->cached);
}

static bool has_dwarf(Elf *elf)
{
	GElf_Shdr header;

	return elf_section(elf, ".debug_info", &header) || elf_section(elf, ".zdebug_info", &header);
}

/* What libdw will allocate when it opens the file: it reads every debug section, and expands the compressed ones. */
static uint64_t dwarf_bytes(Elf *elf)
{
	uint64_t bytes = 0;
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names))
		return 0;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		GElf_Chdr compressed;
		const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
		uint64_t expanded = 0;
		Elf_Data *data;

		if (!name || !(has_prefix(name, ".debug_") || has_prefix(name, ".zdebug_")))
			continue;
		/* The expanded size is inside the section, and to see it libelf reads the whole section. */
		if (resident_admit(min_u64(header.sh_size, 1024 * GIB)))
			return 1024 * GIB;
		if (header.sh_flags & SHF_COMPRESSED && gelf_getchdr(section, &compressed))
			expanded = compressed.ch_size;
		else if (name[1] == 'z' && (data = elf_rawdata(section, NULL)) && data->d_size >= 12)
			expanded = be64toh(load_u64((const char *)data->d_buf + strlen("ZLIB")));
		bytes = min_u64(bytes + min_u64(max_u64(header.sh_size, expanded), 1024 * GIB), 1024 * GIB);
	}
	return bytes;
}

static int open_build(const char *path, const struct build_id *wanted)
{
	int fd = open_regular(path);
	Elf *elf SCOPED(elf_release) = elf_read(fd);
	struct build_id id;

	if (elf_build_id(elf, &id) && build_id_equal(&id, wanted))
		return fd;
	fd_close(&fd);
	return -ENOENT;
}

/* The section holds the supplement's path, which may be relative to the file `fd`, and then its build id. */
static int open_supplement(int fd, Elf_Scn *link)
{
	Elf_Data *data = elf_getdata(link, NULL);
	const char *name = data ? data->d_buf : NULL, *end = name ? memchr(name, 0, data->d_size) : NULL;
	char own[PATH_MAX] = "", path[2 * PATH_MAX];
	struct build_id id = { 0 };
	struct build_id_text hex;
	int found;

	if (!end)
		return -ENOENT;
	id.size = (uint8_t)min_u64(data->d_size - (size_t)(end + 1 - name), sizeof(id.bytes));
	memcpy(id.bytes, end + 1, id.size);
	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", fd);
	if (*name != '/' && readlink(path, own, sizeof(own) - 1) > 0 && strrchr(own, '/'))
		strrchr(own, '/')[1] = '\0';
	snprintf(path, sizeof(path), "%s%s", own, name);
	found = open_build(path, &id);
	hex = build_id_text(&id);
	snprintf(path, sizeof(path), "/usr/lib/debug/.build-id/%.2s/%s.debug", hex.text, hex.text + 2);
	return found < 0 ? open_build(path, &id) : found;
}

static int load(struct debug_info *info, int fd, int supplement_fd)
{
	info->elf = elf_read(fd);
	info->supplement_elf = elf_read(supplement_fd);
	info->cached.bytes = sizeof(*info) + dwarf_bytes(info->elf) + dwarf_bytes(info->supplement_elf);
	if (resident_admit(info->cached.bytes))
		return -ENOMEM;
	info->dwarf = dwarf_begin_elf(info->elf, DWARF_C_READ, NULL);
	info->supplement = info->supplement_elf ? dwarf_begin_elf(info->supplement_elf, DWARF_C_READ, NULL) : NULL;
	if (!info->dwarf || (supplement_fd >= 0 && !info->supplement))
		return -ENOENT;
	if (info->supplement)
		dwarf_setalt(info->dwarf, info->supplement);
	elf_cntl(info->elf, ELF_C_FDDONE);
	elf_cntl(info->supplement_elf, ELF_C_FDDONE);
	return dwarf_index_init(&info->index, info->dwarf);
}

static int add_to_cache(uint64_t key, int fd, int supplement_fd, struct cache_entry **entry)
{
	struct debug_info *fresh = calloc(1, sizeof(*fresh));
	int result;

	if (!fresh)
		return -ENOMEM;
	pthread_mutex_init(&fresh->lock, NULL);
	fresh->cached.key = key;
	result = load(fresh, fd, supplement_fd);
	if (result)
		info_free(&fresh->cached);
	else
		*entry = file_cache_add(&cache, &fresh->cached);
	return result;
}

static int get_from(int fd, struct debug_info **info)
{
	Elf *elf SCOPED(elf_release) = elf_read(fd);
	GElf_Shdr header;
	Elf_Scn *link = elf_section(elf, ".gnu_debugaltlink", &header);
	int supplement_fd SCOPED(fd_close) = link ? open_supplement(fd, link) : -1;
	uint64_t key = file_cache_key(supplement_fd, file_cache_key(fd, 0));
	struct cache_entry *entry;
	int result;

	/* Without its supplement the file is left alone, or libdw would go looking later, outside any errand. */
	if (!has_dwarf(elf) || (link && supplement_fd < 0))
		return -ENOENT;
	entry = file_cache_find(&cache, key);
	result = entry ? 0 : add_to_cache(key, fd, supplement_fd, &entry);
	*info = result ? NULL : CONTAINER_OF(entry, struct debug_info, cached);
	return result;
}

int debug_info_get(int fd, int debug_fd, struct debug_info **info)
{
	int result = get_from(fd, info);

	return result == -ENOENT ? get_from(debug_fd, info) : result;
}

int debug_info_find(struct debug_info *info, uint64_t address, source_frame_list *frames)
{
	GUARD(&info->lock);
	return dwarf_index_find(&info->index, address, frames);
}
