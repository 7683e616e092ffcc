#include "backend/symbols/code_pool.h"

#include "backend/base/map.h"
#include "resident.h"

#include <unistd.h>

struct entry {
	struct pooled_code code;
	int refs;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map entries;

static struct pooled_code take(struct entry *entry)
{
	if (!entry)
		return (struct pooled_code){ -1, 0 };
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

	if (entry || resident_admit(code.size) || !(entry = map_add_zeroed(&entries, key, sizeof(*entry)))) {
		close(code.fd);
		return take(entry);
	}
	entry->code = code;
	resident_add_mapped((int64_t)code.size);
	return take(entry);
}

void code_pool_put(uint64_t key)
{
	GUARD(&lock);
	struct entry *entry = map_pointer(&entries, key);

	if (!entry || --entry->refs)
		return;
	close(entry->code.fd);
	resident_add_mapped(-(int64_t)entry->code.size);
	map_remove(&entries, key);
	free(entry);
}
