#include "backend/decode/shared_code.h"

#include "files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Guards `all` and every `refs`. */
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static struct map all;

static struct shared_code *add_code(int fd, uint64_t size, uint64_t key)
{
	void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
	struct shared_code *code = bytes == MAP_FAILED ? NULL : map_add_zeroed(&all, key, sizeof(*code));

	if (code)
		*code = (struct shared_code){ bytes, size, key, .lock = PTHREAD_MUTEX_INITIALIZER };
	else if (bytes != MAP_FAILED)
		munmap(bytes, size);
	return code;
}

struct shared_code *shared_code_get(const char *path)
{
	int fd SCOPED(fd_close) = open(path, O_RDONLY | O_CLOEXEC);
	struct shared_code *code;
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return NULL;

	uint64_t parts[] = { status.st_dev, status.st_ino, (uint64_t)status.st_size };
	uint64_t key = hash_bytes(parts, sizeof(parts), 0);
	GUARD(&table_lock);

	code = map_pointer(&all, key) ?: add_code(fd, (uint64_t)status.st_size, key);
	if (code)
		code->refs++;
	return code;
}

void shared_code_put(struct shared_code *code)
{
	GUARD(&table_lock);

	if (!code || --code->refs)
		return;
	map_remove(&all, code->key);
	munmap((void *)code->bytes, code->size);
	map_fini(&code->blocks);
	free(code);
}

uint64_t shared_code_recall(struct shared_code *code, uint64_t key)
{
	GUARD(&code->lock);
	const struct map_slot *slot = map_find(&code->blocks, key);

	return slot ? slot->number : 0;
}

bool shared_code_remember(struct shared_code *code, uint64_t key, uint64_t value)
{
	GUARD(&code->lock);

	return map_set_number(&code->blocks, key, value);
}
