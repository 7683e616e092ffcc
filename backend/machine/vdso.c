#include "backend/machine/vdso.h"

#include "files.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

static struct build_id own_id;

int vdso_open(void)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR); /* NOLINT(performance-no-int-to-ptr) */
	size_t size = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;
	int fd = size ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (fd >= 0 && write(fd, header, size) == (ssize_t)size)
		return fd;
	fd_close(&fd);
	return -ENOENT;
}

static void read_own_id(void)
{
	int fd SCOPED(fd_close) = vdso_open();
	Elf *elf SCOPED(elf_release) = elf_read(fd);

	elf_build_id(elf, &own_id);
}

const struct build_id *vdso_build_id(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_own_id);
	return &own_id;
}
