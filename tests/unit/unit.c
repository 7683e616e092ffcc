#include "tests/unit/unit.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

static char *scratch_path;

void assert_hex_at(const char *file, int line, const char *name, uint64_t got, uint64_t want)
{
	if (got != want)
		fail_at(file, line, "%s is %#" PRIx64 ", should be %#" PRIx64, name, got, want);
}

void assert_no_leaks(void)
{
	assert_number(budget_used(), ==, 0);
#ifdef __SANITIZE_ADDRESS__
	/* The check at exit would come after the verdict. */
	check(!__lsan_do_recoverable_leak_check(), "memory leaked");
#endif
}

uint64_t random_u64(void)
{
	static bool seeded;
	const char *seed = seeded ? NULL : getenv("SEED");

	if (!seeded)
		srand48(seed ? to_number(seed) : 1);
	seeded = true;
	return (uint64_t)mrand48() << 32 ^ (uint32_t)mrand48();
}

uint64_t random_below(uint64_t limit)
{
	return (random_u64() >> 8) % limit;
}

const char *scratch(void)
{
	if (!scratch_path)
		scratch_path = mkdtemp(text("/tmp/tracefs-unit.XXXXXX"));
	check(scratch_path, "cannot make a folder in /tmp");
	return scratch_path;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status;
	(void)kind;
	(void)walk;
	return remove(path);
}

void scratch_remove(void)
{
	if (scratch_path)
		nftw(scratch_path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

char *scratch_file(const char *name, const void *bytes, size_t size)
{
	char *path = text("%s/%s", scratch(), name);
	FILE *file;

	for (char *slash = path + strlen(scratch()); (slash = strchr(slash + 1, '/'));)
		mkdir(text("%.*s", (int)(slash - path), path), 0700);
	file = fopen(path, "w");
	check(file && fwrite(bytes, 1, size, file) == size && !fclose(file), "cannot write %s", path);
	return path;
}

char *buf_kept(struct buf *buf)
{
	char *copy = text("%s", buf_text(buf));

	buf_fini(buf);
	return copy;
}

char *cpus_text(const struct cpuset *cpus)
{
	struct buf out = { 0 };

	cpuset_print(cpus, &out);
	return buf_kept(&out);
}
