/*
 * The kernel forgets names only when it runs short of memory, so a script that tries millions would fill ours first.
 * Beyond MAX_IDLE, the folder that has gone unused for longest is dropped. Its inodes then answer ESTALE, at which the
 * kernel looks the path up again by itself.
 */
#include "fs/where.h"

#include <search.h>
#include <sys/queue.h>

#define MAX_IDLE 4096

struct where_entry {
	struct where where;
	uint64_t references, lookups;
	TAILQ_ENTRY(where_entry) link; /* in `idle`, while it has no references */
	char name[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *by_id, *by_name;
static TAILQ_HEAD(, where_entry) idle = TAILQ_HEAD_INITIALIZER(idle);
static size_t idle_count;
static uint64_t last_id;

static int compare_ids(const void *a, const void *b)
{
	return compare_u64(((const struct where *)a)->id, ((const struct where *)b)->id);
}

static int compare_names(const void *a, const void *b)
{
	const struct where *left = a, *right = b;

	return compare_u64(left->scene_id, right->scene_id) ?: left->cpu - right->cpu ?: strcmp(left->name, right->name);
}

static void drop(struct where_entry *entry)
{
	tdelete(entry, &by_id, compare_ids);
	tdelete(entry, &by_name, compare_names);
	conditions_free(entry->where.conditions);
	free(entry);
}

static void leave_idle(struct where_entry *entry)
{
	TAILQ_REMOVE(&idle, entry, link);
	idle_count--;
}

static void drop_idle_beyond(size_t most)
{
	for (struct where_entry *entry = TAILQ_FIRST(&idle), *next; entry && idle_count > most; entry = next) {
		next = TAILQ_NEXT(entry, link);
		leave_idle(entry);
		drop(entry);
	}
}

/* Takes a reference to what tfind has found. */
static struct where *take(struct where_entry *const *found)
{
	if (!found)
		return NULL;
	if (!(*found)->references++)
		leave_idle(*found);
	return &(*found)->where;
}

int where_by_name(uint32_t scene_id, int cpu, const char *name, struct where **where, struct error *err)
{
	struct where key = { .scene_id = scene_id, .cpu = cpu, .name = name };
	size_t size = strlen(name) + 1;
	struct where_entry *entry;
	int result;

	GUARD(&lock);
	*where = take(tfind(&key, &by_name, compare_names));
	if (*where)
		return 0;
	entry = calloc(1, sizeof(*entry) + size);
	if (!entry)
		return error_oom(err);
	entry->where = (struct where){ ++last_id, scene_id, cpu, memcpy(entry->name, name, size), NULL };
	entry->references = 1;
	result = conditions_parse(name, &entry->where.conditions, err);
	if (!result && (!tsearch(entry, &by_id, compare_ids) || !tsearch(entry, &by_name, compare_names)))
		result = error_oom(err);
	if (result)
		drop(entry);
	else
		*where = &entry->where;
	return result;
}

struct where *where_by_id(uint64_t id)
{
	GUARD(&lock);
	return take(tfind(&(struct where){ .id = id }, &by_id, compare_ids));
}

struct where *where_get(struct where *where)
{
	return where ? where_by_id(where->id) : NULL;
}

void where_put(struct where *where)
{
	struct where_entry *entry;

	if (!where)
		return;
	entry = CONTAINER_OF(where, struct where_entry, where);
	GUARD(&lock);
	if (--entry->references)
		return;
	if (!entry->lookups) {
		drop(entry);
		return;
	}
	TAILQ_INSERT_TAIL(&idle, entry, link);
	idle_count++;
	drop_idle_beyond(MAX_IDLE);
}

void where_remember(struct where *where)
{
	GUARD(&lock);
	CONTAINER_OF(where, struct where_entry, where)->lookups++;
}

void where_forget(uint64_t id, uint64_t lookups)
{
	struct where *where = where_by_id(id);
	struct where_entry *entry;

	if (!where)
		return;
	entry = CONTAINER_OF(where, struct where_entry, where);
	pthread_mutex_lock(&lock);
	entry->lookups -= min_u64(entry->lookups, lookups);
	pthread_mutex_unlock(&lock);
	where_put(where);
}

void where_forget_all(void)
{
	GUARD(&lock);
	drop_idle_beyond(0);
}
