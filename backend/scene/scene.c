/* One face for live and frozen scenes. */
#include "backend/scene/scene.h"

#include "backend/instance/instance.h"
#include "credentials.h"

#include <time.h>

struct scene *scene_new(enum scene_kind kind)
{
	struct scene *scene = malloc(sizeof(*scene));

	if (!scene)
		return NULL;
	*scene =
		(struct scene){ .refs = 1, .kind = kind, .birth = time(NULL), .blobs_lock = PTHREAD_MUTEX_INITIALIZER };
	config_init(&scene->config);
	if (kind != SCENE_LIVE || (scene->instance = instance_new(scene)))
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
	capture_put(scene->capture);
	config_fini(&scene->config);
	reading_list_fini(&scene->readings);
	buf_fini(&scene->status);
	text_log_put(scene->notices);
	text_log_put(scene->intervals);
	free(scene);
}

static int make_instance(const struct scene *parent, const char *name, struct scene **made, struct error *err)
{
	SCOPED_SCENE(scene) = scene_new(SCENE_LIVE);
	int result = scene ? scenes_add(parent, scene, name, err) : error_oom(err);

	if (!result)
		*made = scene_get(scene);
	return result;
}

int scene_make(struct scene *parent, enum scene_kind kind, const char *name, struct scene **made, struct error *err)
{
	uint64_t paused_ns;
	int result;

	if (kind == SCENE_LIVE)
		return make_instance(parent, name, made, err);
	GUARD(&parent->instance->control);
	result = snapshot_take(parent->instance, name, &paused_ns, made, err);
	if (!result)
		instance_notice(parent->instance, "snapshot", "%s", name);
	return result;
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

bool scene_lanes(const struct scene *scene, lane_list *lanes)
{
	struct cpuset cpus = scene->cpus;
	bool whole = true;

	if (scene->instance)
		machine_known_cpus(&cpus);
	cpuset_each(cpu, &cpus)
		whole &= vec_push(lanes, cpu);
	for (size_t i = 0; scene->kind == SCENE_RECORDING && i < scene->capture->lanes.count; i++)
		whole &= vec_push(lanes, scene->capture->lanes.items[i]->cpu);
	return whole;
}

bool scene_is_per_thread(const struct scene *scene)
{
	return scene->capture && scene->capture->per_thread;
}

bool scene_has_tracer(const struct scene *scene, int cpu, const char *file, struct error *err)
{
	const struct tracer *tracer = tracer_of_file(file);
	struct cpuset cpus;

	if (scene->kind == SCENE_RECORDING) {
		error_format(err, ENODEV, "this recording has no %s trace", tracer->name);
		return scene->capture->tracer == tracer;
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
	if (!scene->instance)
		return 0;
	GUARD(&scene->instance->state);
	if (waiter && scene->instance->version == seen)
		waiter_add(&scene->instance->waiters, waiter);
	return scene->instance->version;
}

void scene_unwatch(struct scene *scene, struct waiter *waiter)
{
	if (!scene->instance)
		return;
	GUARD(&scene->instance->state);
	waiter_remove(&scene->instance->waiters, waiter);
}

struct capture *scene_capture(struct scene *scene, int cpu)
{
	return scene->instance ? instance_refresh(scene->instance, cpu) : capture_get(scene->capture);
}

struct cursor *scene_cursor(struct scene *scene, int cpu, enum cursor_kind kind, struct job *wake)
{
	struct instance *instance = scene->instance;

	if (!instance)
		return cursor_open(scene->capture, cpu, kind, wake);
	GUARD(&instance->state);
	return cursor_open(instance->setup->capture, cpu, kind, wake);
}

uint64_t scene_window(struct scene *scene)
{
	if (!scene->instance)
		return scene->config.window_ns;
	GUARD(&scene->instance->state);
	return scene->instance->setup->config.window_ns;
}

bool scene_readings(struct scene *scene, int cpu, reading_list *readings)
{
	if (scene->instance)
		return instance_readings(scene->instance, cpu, readings);
	vec_each(reading, &scene->readings) {
		bool has_values = cpu == ALL_CPUS || reading->cpu == cpu;
		struct reading bare = { reading->event,      reading->uid, reading->time_ns,
					.row = reading->row, .cpu = cpu,   .group = reading->group };

		if (!has_values && reading->cpu != ALL_CPUS)
			continue;
		if (!vec_push(readings, has_values ? *reading : bare))
			return false;
		event_get(reading->event);
	}
	return true;
}

enum run_state scene_state(struct scene *scene, int cpu)
{
	struct cpu_map cpus;

	if (!scene->instance)
		return STATE_STOPPED;
	machine_cpus(&cpus);
	return cpu == ALL_CPUS || cpuset_has(&cpus.online, cpu) ? instance_state(scene->instance, cpu) : STATE_OFFLINE;
}

int scene_blob(struct scene *scene, uint64_t key, blob_builder build, const void *context, const struct blob **blob)
{
	struct map_slot *slot;
	struct blob *built;
	int result = 0;

	/* All readers share it, so it must not depend on who came first. */
	ACTING_FOR(&(const struct credentials){ 0 });
	GUARD(&scene->blobs_lock);
	slot = map_insert(&scene->blobs, key);
	if (!slot)
		return -ENOMEM;
	if (!slot->pointer && !(result = build(scene, context, &built)))
		slot->pointer = built;
	*blob = slot->pointer;
	return result;
}
