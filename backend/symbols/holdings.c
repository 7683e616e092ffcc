/* Follows a capture's sideband. The drain loop only notes which files are wanted, and a worker takes hold of them. */
#include "backend/symbols/holdings.h"

#include "backend/symbols/builds.h"
#include "backend/symbols/hold.h"
#include "backend/symbols/kernel_copy.h"
#include "errand.h"
#include "text.h"

/* This bounds the queue while a filesystem stalls. */
#define MAX_WANTED 16384

/* The MMAP2 record of one file or, with a time of 0 and no record, the JIT map of one process. */
struct want {
	uint32_t pid;
	uint64_t time_ns;
	uint8_t record[];
};

static struct holdings *holdings_new(bool frozen);

static struct holdings *holdings_of(struct keeper *keeper)
{
	return CONTAINER_OF(keeper, struct holdings, keeper);
}

static void builds_free(struct held_build *build)
{
	for (struct held_build *next; build; build = next) {
		next = build->next;
		held_file_put(build->file);
		held_file_put(build->debug);
		free(build);
	}
}

static void files_fini(struct map *files)
{
	map_each(slot, files)
		held_file_put(slot->pointer);
	map_fini(files);
}

static void wants_fini(struct map *wants)
{
	map_each(slot, wants)
		free(slot->pointer);
	map_fini(wants);
}

static void holdings_put(struct holdings *holdings)
{
	if (!ref_drop(&holdings->refs))
		return;
	map_each(slot, &holdings->builds)
		builds_free(slot->pointer);
	map_fini(&holdings->builds);
	files_fini(&holdings->jits);
	files_fini(&holdings->texts);
	wants_fini(&holdings->wanted);
	kernel_copy_free(holdings->kernel);
	free(holdings);
}

/* It has its own reference and its own tasks, since the errand may outlive the job. */
struct taking {
	struct holdings *holdings;
	uint32_t pid;
	struct tasks tasks;
	const struct mapping *mapping;
};

static void take(void *data)
{
	struct taking *taking = data;

	if (taking->mapping)
		holdings_take_file(taking->holdings, taking->mapping);
	else
		holdings_take_jit_map(taking->holdings, taking->pid);
}

static void taking_fini(void *data)
{
	struct taking *taking = data;

	tasks_fini(&taking->tasks);
	holdings_put(taking->holdings);
}

static void fulfil(struct holdings *holdings, const struct want *want)
{
	struct taking taking = { .holdings = holdings, .pid = want->pid };
	uint64_t place = hash_bytes("jit", 3, 0);
	struct errand errand = { take, taking_fini, place + want->pid, place };

	ref_take(&holdings->refs);
	if (want->time_ns) {
		tasks_apply(&taking.tasks, want->record, want->time_ns);
		taking.mapping = space_find(tasks_space(&taking.tasks, want->pid),
					    load_u64(want->record + offsetof(struct mmap_record, start)));
		if (!taking.mapping || !mapping_names_file(taking.mapping->file)) {
			taking_fini(&taking);
			return;
		}
		errand.key = taking.mapping->file->key;
		errand.place = load_u64(&taking.mapping->file->identity);
	}
	if (!errand_run(&errand, &taking, sizeof(taking)))
		taking_fini(&taking);
}

/* A want stays listed until it is fulfilled, so that a snapshot taken meanwhile gets it too. */
static void fulfil_all(struct job *job)
{
	struct holdings *holdings = CONTAINER_OF(job, struct holdings, job);
	VEC(uint64_t) keys = { 0 };
	uint64_t time_ns;
	SCOPED_BUF(copy);

	pthread_mutex_lock(&holdings->lock);
	map_each(slot, &holdings->wanted)
		if (!vec_push(&keys, slot->key))
			break;
	vec_each(key, &keys) {
		struct want *want = map_pointer(&holdings->wanted, *key);

		if (!want)
			continue;
		time_ns = want->time_ns;
		copy.size = 0;
		buf_add(&copy, want, sizeof(*want) + (want->time_ns ? record_header(want->record).size : 0));
		if (copy.failed)
			break;
		pthread_mutex_unlock(&holdings->lock);
		fulfil(holdings, (const void *)copy.data);
		pthread_mutex_lock(&holdings->lock);
		want = map_pointer(&holdings->wanted, *key);
		if (want && want->time_ns == time_ns) {
			map_remove(&holdings->wanted, *key);
			free(want);
		}
	}
	pthread_mutex_unlock(&holdings->lock);
	vec_fini(&keys);
}

/* Needs the lock. `record` is NULL for a JIT map. */
static void add_want(struct holdings *holdings, uint64_t key, uint32_t pid, const uint8_t *record, uint64_t time_ns)
{
	size_t size = record ? record_header(record).size : 0;
	struct want *want = holdings->wanted.count < MAX_WANTED ? calloc(1, sizeof(*want) + size) : NULL;
	struct map_slot *slot = want ? map_insert(&holdings->wanted, key) : NULL;

	if (!slot) {
		free(want);
		return;
	}
	want->pid = pid;
	if (record) {
		want->time_ns = time_ns;
		memcpy(want->record, record, size);
	}
	free(slot->pointer);
	slot->pointer = want;
}

static bool maps_code(const uint8_t *record, struct mmap_record *mapped)
{
	struct perf_event_header header = record_header(record);

	if (header.type != PERF_RECORD_MMAP2 || header.misc & PERF_RECORD_MISC_MMAP_DATA)
		return false;
	memcpy(mapped, record, sizeof(*mapped));
	return true;
}

static void on_added(struct keeper *keeper, const void *records, size_t size, uint64_t time_ns)
{
	struct holdings *holdings = holdings_of(keeper);
	struct mmap_record mapped;

	GUARD(&holdings->lock);
	record_each(record, records, size) {
		const char *path = (const char *)record + sizeof(mapped);

		if (!maps_code(record, &mapped))
			continue;
		if ((has_prefix(path, "//") || has_prefix(path, "[anon") || has_prefix(path, "/memfd:")) &&
		    map_insert(&holdings->jits, mapped.pid))
			add_want(holdings, mapped.pid, mapped.pid, NULL, 0);
		if (mapped.identity.inode && !(mapped.header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
			add_want(holdings, hash_bytes(path, strlen(path), mapped.identity.inode), mapped.pid, record,
				 record_trailer(record).time ?: time_ns);
	}
	if (holdings->wanted.count)
		job_post(&holdings->job);
}

static void drop_unused(struct holdings *holdings, const struct map *inodes, const struct map *pids)
{
	VEC(uint64_t) keys = { 0 };

	GUARD(&holdings->lock);
	map_each(slot, &holdings->builds)
		if (!map_find(inodes, ((struct held_build *)slot->pointer)->inode) && !vec_push(&keys, slot->key))
			break;
	vec_each(key, &keys) {
		builds_free(map_pointer(&holdings->builds, *key));
		map_remove(&holdings->builds, *key);
	}
	keys.count = 0;
	map_each(slot, &holdings->jits)
		if (!map_find(pids, slot->key) && !vec_push(&keys, slot->key))
			break;
	vec_each(key, &keys) {
		held_file_put(map_pointer(&holdings->jits, *key));
		map_remove(&holdings->jits, *key);
	}
	vec_fini(&keys);
}

/* Without memory to tell what is still needed, everything stays until the next time. */
static void on_shrunk(struct keeper *keeper, const struct buf *records)
{
	struct map inodes = { 0 }, pids = { 0 };
	struct mmap_record mapped;
	bool whole = true;

	record_each(record, records->data, records->size)
		if (whole && maps_code(record, &mapped))
			whole = map_insert(&inodes, mapped.identity.inode) && map_insert(&pids, mapped.pid);
	if (whole)
		drop_unused(holdings_of(keeper), &inodes, &pids);
	map_fini(&inodes);
	map_fini(&pids);
}

static bool copy_builds(struct holdings *copy, uint64_t key, const struct held_build *build)
{
	for (; build; build = build->next) {
		struct held_build *twin = malloc(sizeof(*twin));
		struct map_slot *slot = twin ? map_insert(&copy->builds, key) : NULL;

		if (!slot) {
			free(twin);
			return false;
		}
		*twin = *build;
		held_file_get(twin->file);
		held_file_get(twin->debug);
		twin->next = slot->pointer;
		slot->pointer = twin;
	}
	return true;
}

static bool copy_holdings(struct holdings *copy, struct holdings *holdings)
{
	GUARD(&holdings->lock);
	map_each(slot, &holdings->builds)
		if (!copy_builds(copy, slot->key, slot->pointer))
			return false;
	map_each(slot, &holdings->wanted) {
		const struct want *want = slot->pointer;

		if (want->time_ns)
			add_want(copy, slot->key, want->pid, want->record, want->time_ns);
	}
	/* Each JIT map is wanted again, to be copied as it now is. */
	map_each(slot, &holdings->jits) {
		if (!map_set_pointer(&copy->jits, slot->key, slot->pointer))
			return false;
		held_file_get(slot->pointer);
		add_want(copy, slot->key, (uint32_t)slot->key, NULL, 0);
	}
	return true;
}

static struct keeper *on_freeze(struct keeper *keeper)
{
	struct holdings *copy = holdings_new(true);

	if (!copy)
		return NULL;
	if (!copy_holdings(copy, holdings_of(keeper))) {
		holdings_put(copy);
		return NULL;
	}
	if (copy->wanted.count)
		job_post(&copy->job);
	return &copy->keeper;
}

static void on_job_released(struct job *job)
{
	holdings_put(CONTAINER_OF(job, struct holdings, job));
}

static void on_release(struct keeper *keeper)
{
	struct holdings *holdings = holdings_of(keeper);

	pthread_mutex_lock(&holdings->lock);
	wants_fini(&holdings->wanted);
	pthread_mutex_unlock(&holdings->lock);
	job_release(&holdings->job);
}

static struct holdings *holdings_new(bool frozen)
{
	struct holdings *holdings = malloc(sizeof(*holdings));

	if (holdings)
		*holdings = (struct holdings){ .keeper = { on_added, on_shrunk, on_freeze, on_release },
					       .job = { .run = fulfil_all, .released = on_job_released },
					       .frozen = frozen,
					       .lock = PTHREAD_MUTEX_INITIALIZER,
					       .refs = 1 };
	return holdings;
}

struct capture *hold_capture_new(void)
{
	struct holdings *holdings = holdings_new(false);
	struct capture *capture = holdings ? capture_new() : NULL;

	if (capture)
		capture_set_keeper(capture, &holdings->keeper);
	else
		free(holdings);
	return capture;
}
