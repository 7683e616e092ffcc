/* Making a scene, and what fs/ asks of one. */
#include "backend/output/blob.h"
#include "backend/scene/internal.h"

#include "credentials.h"
#include "resident.h"

#include <stdio.h>
#include <time.h>

static int keep_snapshot(void *owner, struct snapshot_request *request, struct error *err)
{
	struct scene *parent = owner;
	SCOPED_SCENE(scene) = scene_new(SCENE_SNAPSHOT);

	if (!scene)
		return error_oom(err);
	if (scenes_check_room(parent, SCENE_SNAPSHOT, request->name, err) ||
	    snapshot_take(parent->instance, request, &scene->frozen, err) ||
	    scenes_add(parent, scene, request->name, err))
		return error_result(err);
	snprintf(request->listed_as, sizeof(request->listed_as), "%s", scene->name);
	return 0;
}

struct scene *scene_new(enum scene_kind kind)
{
	struct scene *scene = malloc(sizeof(*scene));

	if (!scene)
		return NULL;
	*scene =
		(struct scene){ .refs = 1, .kind = kind, .birth = time(NULL), .blobs_lock = PTHREAD_MUTEX_INITIALIZER };
	config_init(&scene->frozen.config);
	if (kind != SCENE_LIVE || (scene->instance = instance_new(scene->name, keep_snapshot, scene)))
		return scene;
	free(scene);
	return NULL;
}

void scene_free(struct scene *scene)
{
	instance_free(scene->instance);
	map_each(slot, &scene->blobs)
		blob_free(slot->pointer);
	map_fini(&scene->blobs);
	frozen_fini(&scene->frozen);
	free(scene);
}

static int make_instance(const struct scene *parent, const char *name, struct scene **made, struct error *err)
{
	RANKED(RANK_READER);
	if (resident_admit(0))
		return resident_refusal(err);

	SCOPED_SCENE(scene) = scene_new(SCENE_LIVE);
	int result = scene ? scenes_add(parent, scene, name, err) : error_oom(err);

	if (!result)
		*made = scene_get(scene);
	return result;
}

int scene_make(struct scene *parent, enum scene_kind kind, const char *name, struct scene **made, struct error *err)
{
	if (kind == SCENE_LIVE)
		return make_instance(parent, name, made, err);
	if (instance_snapshot(parent->instance, name, err))
		return error_result(err);
	*made = scene_child(parent, kind, name);
	return *made ? 0 : error_set(err, ENOENT, "this instance has been removed");
}

uint32_t scene_id(const struct scene *scene)
{
	return scene->id;
}

uint32_t scene_parent_id(const struct scene *scene)
{
	return scene->parent;
}

enum scene_kind scene_kind(const struct scene *scene)
{
	return scene->kind;
}

const char *scene_name(const struct scene *scene)
{
	return scene->name;
}

int64_t scene_birth(const struct scene *scene)
{
	return scene->birth;
}

int scene_lanes(const struct scene *scene, lane_list *lanes)
{
	struct cpuset cpus = scene->frozen.cpus;
	bool whole = true;

	if (scene->instance)
		machine_known_cpus(&cpus);
	cpuset_each(cpu, &cpus)
		whole &= vec_push(lanes, cpu);
	for (size_t i = 0; scene->kind == SCENE_RECORDING && i < capture_lane_count(scene->frozen.capture); i++)
		whole &= vec_push(lanes, capture_lane_cpu(scene->frozen.capture, i));
	return whole ? 0 : -ENOMEM;
}

bool scene_is_per_thread(const struct scene *scene)
{
	return scene->frozen.capture && capture_is_per_thread(scene->frozen.capture);
}

bool scene_has_tracer(const struct scene *scene, int cpu, const char *file, struct error *err)
{
	const struct tracer *tracer = tracer_of_file(file);
	struct cpuset cpus;

	if (scene->kind == SCENE_RECORDING) {
		error_format(err, ENODEV, "this recording has no %s trace", tracer->name);
		return capture_tracer(scene->frozen.capture) == tracer;
	}
	tracer_cpus(tracer, &cpus);
	if (!cpuset_count(&cpus))
		error_format(err, ENODEV, "this machine has no %s: %s", tracer->name, tracer_absence(tracer));
	else
		error_format(err, ENODEV, "CPU %d has no %s, though others do; capabilities lists them", cpu,
			     tracer->name);
	return cpu == ALL_CPUS ? cpuset_count(&cpus) : cpuset_has(&cpus, cpu);
}

int scene_edit(struct scene *scene, change_editor edit, void *context, struct error *err)
{
	hotplug_check();
	return instance_edit(scene->instance, edit, context, err);
}

uint64_t scene_watch(struct scene *scene, struct waiter *waiter, uint64_t seen)
{
	return scene->instance ? instance_watch(scene->instance, waiter, seen) : 0;
}

void scene_unwatch(struct scene *scene, struct waiter *waiter)
{
	if (scene->instance)
		instance_unwatch(scene->instance, waiter);
}

/*
 * A built file stays until its scene goes: the kernel has cached its size and pages, and a second build could differ.
 * So a large one is kept only if it leaves room for readers.
 */
static int build_to_keep(struct scene *scene, blob_builder build, const void *context, struct blob **built)
{
	enum { SMALL_BYTES = 64 * KIB };
	int result;

	RANKED(RANK_READER);
	result = build(scene, context, built);
	if (result)
		return result;
	RANKED(blob_own_bytes(*built) > SMALL_BYTES ? RANK_KEPT : RANK_READER);
	result = resident_admit(0);
	if (result)
		blob_free(*built);
	return result;
}

int scene_blob(struct scene *scene, uint64_t key, blob_builder build, const void *context, const struct blob **blob)
{
	struct map_slot *slot;
	struct blob *built;
	int result = 0;

	/* All readers share the blob, so its contents must not depend on which user opened it first. */
	ACTING_FOR(&(const struct credentials){ 0 });
	GUARD(&scene->blobs_lock);
	slot = map_insert(&scene->blobs, key);
	if (!slot)
		return -ENOMEM;
	if (!slot->pointer && !(result = build_to_keep(scene, build, context, &built)))
		slot->pointer = built;
	*blob = slot->pointer;
	return result;
}
