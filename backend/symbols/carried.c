#include "backend/symbols/carried.h"

#include "backend/machine/elf_file.h"
#include "backend/recording/recording.h"
#include "backend/symbols/fetch.h"
#include "files.h"

/* A real key is a hash, so a recording cannot ask for the kernel's memory by naming a mapping after it. */
#define CORE_KEY 1

void carried_add_folder(const struct mapped_file *file, struct buf *out)
{
	const char *path = file->path;

	if (path[0] != '/')
		buf_char(out, '/');
	/* A recording may name any path, and tar would follow it out of the bundle. */
	for (const char *dots; (dots = strstr(path, "/..")); path = dots + 3) {
		buf_add(out, path, (size_t)(dots - path));
		buf_str(out, "/__");
	}
	buf_str(out, path);
}

void carried_add_alias(const struct mapped_file *file, struct buf *out)
{
	buf_str(out, "mapped-");
	for (size_t i = 0; i < sizeof(file->identity); i++)
		buf_printf(out, "%02x", ((const uint8_t *)&file->identity)[i]);
}

/* Starts a path with the mounted folder's .debug. False if there is none. */
static bool begin_path(const struct capture *capture, struct buf *path)
{
	const char *cache = capture_recording(capture) ? recording_cache(capture_recording(capture)) : NULL;

	if (cache)
		buf_str(path, cache);
	return cache;
}

static int open_path(struct buf *path)
{
	const char *text = buf_text(path);

	return path->failed ? -ENOMEM : open_regular(text);
}

int carried_open(const struct capture *capture, const struct mapped_file *file, const char *kind)
{
	const char *kcore = capture_recording(capture) ? recording_kcore(capture_recording(capture)) : NULL;
	SCOPED_BUF(path);

	if (file->key == CORE_KEY && !strcmp(file->path, KCORE_NAME) && !strcmp(kind, "elf"))
		return open_regular(kcore ? kcore : "/proc/kcore");
	if (!begin_path(capture, &path))
		return -ENOENT;
	carried_add_folder(file, &path);
	buf_char(&path, '/');
	carried_add_alias(file, &path);
	buf_printf(&path, "/%s", kind);
	return open_path(&path);
}

int carried_open_build(const struct capture *capture, const char *hex, const char *kind)
{
	SCOPED_BUF(path);

	if (!*hex || !begin_path(capture, &path))
		return -ENOENT;
	buf_printf(&path, "/.build-id/%.2s/%s/%s", hex, hex + 2, kind);
	return open_path(&path);
}

int carried_open_jit(const struct capture *capture, uint32_t pid)
{
	SCOPED_BUF(path);

	if (!begin_path(capture, &path))
		return -ENOENT;
	buf_printf(&path, JIT_MAP_PREFIX "%u.map", pid);
	return open_path(&path);
}

static void read_core_part(int fd, int debug_fd, void *result)
{
	struct core_part *part = result;
	Elf *elf SCOPED(elf_release) = elf_read(fd);
	GElf_Ehdr header;
	GElf_Phdr load;

	(void)debug_fd;
	for (int i = 0; elf && gelf_getehdr(elf, &header) && gelf_getphdr(elf, i, &load); i++) {
		if (load.p_type == PT_LOAD && part->mapping.start - load.p_vaddr < load.p_filesz) {
			part->mapping.start = load.p_vaddr;
			part->mapping.end = load.p_vaddr + load.p_filesz;
			part->mapping.offset = load.p_offset;
			part->machine = header.e_machine;
			return;
		}
	}
}

static union {
	struct mapped_file file;
	char room[sizeof(struct mapped_file) + sizeof(KCORE_NAME)];
} core;

static void name_core(void)
{
	core.file.key = CORE_KEY;
	memcpy(core.room + offsetof(struct mapped_file, path), KCORE_NAME, sizeof(KCORE_NAME));
}

int carried_find_core(struct capture *capture, uint64_t address, struct core_part *part)
{
	static const struct file_use use = { .read = read_core_part, .result_size = sizeof(*part) };
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const struct mapping wanted = { .start = address, .file = &core.file };

	pthread_once(&once, name_core);
	*part = (struct core_part){ .mapping = wanted };
	return fetch_mapped(capture, &wanted, &use, part) ?: part->mapping.end ? 0 : -ENOENT;
}
