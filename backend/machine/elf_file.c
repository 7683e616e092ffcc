#include "backend/machine/elf_file.h"

#include "files.h"
#include "text.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>

int elf_open_named(const char *path, struct error *err)
{
	int fd = path[0] == '/' ? open_regular(path) : -ENOENT;

	if (fd == -EINVAL)
		return error_at(err, path, EINVAL, "%.200s is not a regular file outside this mount", path);
	if (fd < 0)
		return error_at(err, path, fd == -EACCES || fd == -EMFILE || fd == -ENOMEM ? -fd : EINVAL,
				"cannot open %.200s: %s", path, path[0] == '/' ? strerror(-fd) : "give its full path");
	return fd;
}

static void library_init(void)
{
	elf_version(EV_CURRENT);
}

Elf *elf_read(int fd)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	Elf *elf;

	pthread_once(&once, library_init);
	elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
	if (elf && elf_kind(elf) != ELF_K_ELF)
		elf_release(&elf);
	return elf;
}

void elf_release(Elf **elf)
{
	if (*elf)
		elf_end(*elf);
	*elf = NULL;
}

bool elf_build_id(Elf *elf, struct build_id *id)
{
	const void *bytes;
	ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;

	*id = (struct build_id){ 0 };
	if (size <= 0)
		return false;
	id->size = (uint8_t)min_u64((uint64_t)size, sizeof(id->bytes));
	memcpy(id->bytes, bytes, id->size);
	return true;
}

struct build_id_text build_id_text(const struct build_id *id)
{
	struct build_id_text hex = { "" };

	for (size_t i = 0; i < min_u64(id->size, sizeof(id->bytes)); i++)
		snprintf(hex.text + 2 * i, 3, "%02x", id->bytes[i]);
	return hex;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return !memcmp(a->bytes, b->bytes, sizeof(a->bytes));
}

Elf_Scn *elf_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *own = gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;

		if (own && !strcmp(own, name) && header->sh_type != SHT_NOBITS)
			return section;
	}
	return NULL;
}
