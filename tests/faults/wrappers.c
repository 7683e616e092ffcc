/* Linked into a copy of the daemon with --wrap. Calls fail only on a thread that is applying a write to control. */
#include "tests/faults/faults.h"

#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "events.h"
#include "files.h"
#include "tests/faults/pmus.h"

/* Their headers and search.h each have a struct entry. */
struct origin;
struct scene;

/* Declares real_NAME and wrap_NAME under the names that the linker gives them, and begins the second. */
#define WRAP(type, name, ...)                                                                                          \
	type real_##name(__VA_ARGS__) __asm__("__real_" #name);                                                        \
	type wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                                        \
	type wrap_##name(__VA_ARGS__)

static struct faults unshared, *faults = &unshared;
static __thread bool applying;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *live;

static bool fails(enum fault kind)
{
	if (!applying || faults->kind != (int)kind || faults->countdown <= 0 || --faults->countdown)
		return false;
	errno = ENOMEM;
	return true;
}

static int compare(const void *one, const void *other)
{
	return ((uintptr_t)one > (uintptr_t)other) - ((uintptr_t)one < (uintptr_t)other);
}

/* Inverted, or a leak checker would take the set for an owner. */
static void *key_of(const void *block)
{
	return (void *)~(uintptr_t)block; /* NOLINT(performance-no-int-to-ptr) */
}

static void *note(void *block)
{
	GUARD(&lock);
	if (block && !tfind(key_of(block), &live, compare) && tsearch(key_of(block), &live, compare))
		faults->blocks++;
	return block;
}

/* The daemon also frees what libraries allocated, so counting calls would not do. */
static void forget(const void *block)
{
	GUARD(&lock);
	if (block && tdelete(key_of(block), &live, compare))
		faults->blocks--;
}

WRAP(void *, malloc, size_t size)
{
	return fails(FAULT_ALLOCATION) ? NULL : note(real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size)
{
	return fails(FAULT_ALLOCATION) ? NULL : note(real_calloc(count, size));
}

WRAP(void *, reallocarray, void *block, size_t count, size_t size)
{
	if (fails(FAULT_ALLOCATION))
		return NULL;
	forget(block);
	return note(real_reallocarray(block, count, size));
}

WRAP(void *, realloc, void *block, size_t size)
{
	if (fails(FAULT_ALLOCATION))
		return NULL;
	forget(block);
	return note(real_realloc(block, size));
}

WRAP(char *, strdup, const char *text)
{
	return fails(FAULT_ALLOCATION) ? NULL : note(real_strdup(text));
}

WRAP(char *, strndup, const char *text, size_t size)
{
	return fails(FAULT_ALLOCATION) ? NULL : note(real_strndup(text, size));
}

WRAP(void, free, void *block)
{
	forget(block);
	real_free(block);
}

static long whole_pages(size_t size)
{
	return ((long)size + getpagesize() - 1) / getpagesize() * getpagesize();
}

WRAP(void *, mmap, void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *bytes = fails(FAULT_MAP) ? MAP_FAILED : real_mmap(address, size, protection, flags, fd, offset);

	faults->mapped += bytes == MAP_FAILED ? 0 : whole_pages(size);
	return bytes;
}

WRAP(int, munmap, void *address, size_t size)
{
	faults->mapped -= whole_pages(size);
	return real_munmap(address, size);
}

WRAP(int, perf_open, union attr *attr, int pid, int cpu, int group_fd, unsigned long flags)
{
	union attr real = *attr;
	int result = fails(FAULT_OPEN) ? -ENOMEM : pmu_model_open(faults, &real.pe, &cpu, group_fd);

	return result ? result : real_perf_open(&real, pid, cpu, group_fd, flags);
}

WRAP(int, script_run, struct scene *scene, const char *text, size_t size, const struct origin *origin,
     const char *where, struct error *err)
{
	applying = true;
	int result = real_script_run(scene, text, size, origin, where, err);

	applying = false;
	return result;
}

__attribute__((constructor)) static void share(void)
{
	const char *path = getenv("FAULTS");
	int fd SCOPED(fd_close) = path ? open(path, O_RDWR | O_CLOEXEC) : -1;

	faults = real_mmap(NULL, sizeof(*faults), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (faults == MAP_FAILED)
		abort();
}
