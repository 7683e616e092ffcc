#include "backend/symbols/sparse_code.h"

#include "backend/symbols/file_cache.h"
#include "errand.h"
#include "files.h"
#include "resident.h"

#include <fcntl.h>
#include <unistd.h>

struct sparse_code {
	int to, from;
	uint64_t offset, size;
	uint64_t file_key; /* as it was at first */
	pthread_mutex_t lock;
	int64_t filled_bytes;
	bool filled[]; /* by page */
};

struct sparse_code *sparse_code_new(int to, int from, uint64_t offset, uint64_t size)
{
	struct sparse_code *code;
	char last;

	/* The first read brings the byte into the cache, so that the second fails only for lack of support. */
	if (pread(from, &last, 1, (off_t)(offset + size - 1)) != 1 || !read_cached(from, offset + size - 1, &last, 1))
		return NULL;
	code = calloc(1, sizeof(*code) + size / CODE_PAGE_BYTES + 1);
	if (!code)
		return NULL;
	*code = (struct sparse_code){ to,   fcntl(from, F_DUPFD_CLOEXEC, 0), offset,
				      size, file_cache_key(from, 0),         .lock = PTHREAD_MUTEX_INITIALIZER };
	if (code->from >= 0 && !ftruncate(to, (off_t)size))
		return code;
	sparse_code_free(code);
	return NULL;
}

bool sparse_code_fill(struct sparse_code *code, uint64_t start)
{
	size_t size = min_u64(CODE_PAGE_BYTES, code->size - start);
	char page[CODE_PAGE_BYTES];

	GUARD(&code->lock);
	if (code->filled[start / CODE_PAGE_BYTES])
		return true;
	/* A write changes the file's times before its bytes, so the check comes after the read. */
	if (!read_cached(code->from, code->offset + start, page, size) ||
	    file_cache_key(code->from, 0) != code->file_key || resident_admit(sizeof(page)) ||
	    pwrite(code->to, page, size, (off_t)start) != (ssize_t)size)
		return false;
	code->filled[start / CODE_PAGE_BYTES] = true;
	code->filled_bytes += sizeof(page);
	resident_add_mapped(sizeof(page));
	return true;
}

void sparse_code_free(struct sparse_code *code)
{
	if (!code)
		return;
	resident_add_mapped(-code->filled_bytes);
	fd_close(&code->from);
	free(code);
}
