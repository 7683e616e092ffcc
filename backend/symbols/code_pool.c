#include "backend/symbols/code_pool.h"

#include "backend/base/map.h"
#include "files.h"
#include "resident.h"

struct entry {
	struct pooled_code code;
	int refs;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map entries;

void pooled_code_fini(struct pooled_code *code)
{
	sparse_code_free(code->sparse);
	fd_close(&code->fd);
	*code = (struct pooled_code){ .fd = -1 };
}

/* A sparse copy counts its own pages. */
static uint64_t weight_of(const struct pooled_code *code)
{
	return code->sparse ? 0 : code->size;
}

static struct pooled_code take(struct entry *entry)
{
	if (!entry)
		return (struct pooled_code){ .fd = -1 };
	entry->refs++;
	return entry->code;
}

struct pooled_code code_pool_find(uint64_t key)
{
	GUARD(&lock);

	return take(map_pointer(&entries, key));
}

struct pooled_code code_pool_add(uint64_t key, struct pooled_code code)
{
	GUARD(&lock);
	struct entry *entry = map_pointer(&entries, key);

	if (entry || resident_admit(weight_of(&code)) || !(entry = map_add_zeroed(&entries, key, sizeof(*entry)))) {
		pooled_code_fini(&code);
		return take(entry);
	}
	entry->code = code;
	resident_add_mapped((int64_t)weight_of(&code));
	return take(entry);
}

void code_pool_put(uint64_t key)
{
	GUARD(&lock);
	struct entry *entry = map_pointer(&entries, key);

	if (!entry || --entry->refs)
		return;
	resident_add_mapped(-(int64_t)weight_of(&entry->code));
	pooled_code_fini(&entry->code);
	map_remove(&entries, key);
	free(entry);
}
