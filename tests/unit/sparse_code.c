/* Copying code a page at a time, judged by the file and by the copy's own size on disk. */
#include "tests/unit/unit.h"

#include "backend/symbols/sparse_code.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define OFFSET (3 * CODE_PAGE_BYTES)
#define SIZE (MIB + 16)

static uint8_t bytes[OFFSET + SIZE];
static int from, to;

static struct sparse_code *copy_of_random_file(void)
{
	struct sparse_code *code;

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (uint8_t)random_u64();
	from = open(scratch_file("code", bytes, sizeof(bytes)), O_RDWR);
	to = memfd_create("copy", 0);
	code = sparse_code_new(to, from, OFFSET, SIZE);
	if (!code)
		cr_skip_test("the filesystem for scratch files cannot promise not to wait");
	return code;
}

static void assert_page(struct sparse_code *code, uint64_t start)
{
	uint8_t page[CODE_PAGE_BYTES];
	size_t size = min_u64(sizeof(page), SIZE - start);

	check(sparse_code_fill(code, start), "the page at %" PRIu64 " is refused", start);
	assert_number(pread(to, page, sizeof(page), (off_t)start), ==, size);
	check(!memcmp(page, bytes + OFFSET + start, size), "the page at %" PRIu64 " differs", start);
}

UnitTest(sparse_code, only_the_pages_that_are_asked_for_take_memory)
{
	struct sparse_code *code = copy_of_random_file();
	struct stat copy;

	assert_page(code, MIB);
	for (int i = 0; i < 8; i++)
		assert_page(code, random_below(MIB / CODE_PAGE_BYTES) * CODE_PAGE_BYTES);
	fstat(to, &copy);
	assert_number(copy.st_blocks * 512, <=, 9 * sysconf(_SC_PAGESIZE));
	sparse_code_free(code);
}

UnitTest(sparse_code, a_file_that_was_rewritten_gives_no_more_pages)
{
	struct sparse_code *code = copy_of_random_file();
	struct stat before, after;

	assert_page(code, 0);
	fstat(from, &before);
	/* A file's times move only with the kernel's tick. */
	do
		assert_number(pwrite(from, "new", 3, OFFSET), ==, 3);
	while (!fstat(from, &after) && !memcmp(&before.st_ctim, &after.st_ctim, sizeof(after.st_ctim)));
	check(!sparse_code_fill(code, CODE_PAGE_BYTES), "a page of another build was taken");
	assert_page(code, 0);
	sparse_code_free(code);
}
