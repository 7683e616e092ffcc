/* One face for live and frozen scenes. */
#include "backend/scene/scene.h"

#include "backend/instance/instance.h"
#include "backend/recording/recording.h"
#include "backend/symbols/symbols.h"
#include "credentials.h"

#include <time.h>

#define FINISH_NS (5 * NS_PER_S)
#define LAST_WRITES_NS (60 * NS_PER_S)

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
	tally_list_fini(&scene->tallies);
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

int scenes_start_live(struct error *err)
{
	SCOPED_SCENE(root) = NULL;

	probes_sweep();
	hotplug_start();
	return make_instance(NULL, "default", &root, err);
}

int scenes_start_recording(const struct recording_options *options, struct error *err)
{
	SCOPED_SCENE(root) = scene_new(SCENE_RECORDING);

	if (!root || !(root->notices = text_log_new(NOTICES_HEADER, 0)) ||
	    !(root->intervals = text_log_new(INTERVALS_HEADER, 0)))
		return error_oom(err);
	symbols_hold_kernel();
	text_log_set_running(root->notices, false, true);
	text_log_set_running(root->intervals, false, true);
	return recording_open(options, root, err) ? error_result(err) : scenes_add(NULL, root, "default", err);
}

void scenes_set_own_device(uint64_t device)
{
	open_regular_exclude(device);
}

static void close_for_good(struct scene *scene, void *keep)
{
	instance_close(scene->instance, *(bool *)keep);
}

void scenes_shut_down(void)
{
	scenes_each_live(close_for_good, &(bool){ true });
	spools_await(EVERY_SPOOL, now_ns() + LAST_WRITES_NS);
}

/* A uprobe's definition outlives us, and can be removed only once its events are closed. */
void scenes_finish(void)
{
	if (!probes_exist())
		return;
	scenes_each_live(close_for_good, &(bool){ false });
	units_await_closing(now_ns() + FINISH_NS);
	probes_sweep();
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

bool scene_tally(struct scene *scene, int cpu, tally_list *tallies)
{
	if (scene->instance)
		return instance_tally(scene->instance, cpu, tallies);
	vec_each(tally, &scene->tallies) {
		if (cpu != ALL_CPUS && tally->cpu != cpu && tally->cpu != ALL_CPUS)
			continue;
		if (!vec_push(tallies, *tally))
			return false;
		event_get(tally->event);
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

void control_show(struct scene *scene, int cpu, struct buf *out)
{
	if (scene->kind == SCENE_RECORDING) {
		buf_str(out, "# This is a recording. counters lists its events, and status has its command line.\n");
		return;
	}
	if (!scene->instance) {
		config_print(&scene->config, cpu, out);
		return;
	}
	GUARD(&scene->instance->state);
	config_print(&scene->instance->setup->config, cpu, out);
}

void status_show(struct scene *scene, int cpu, struct buf *out)
{
	(void)cpu;
	if (scene->instance) {
		instance_status(scene->instance, true, out);
	} else {
		buf_printf(out, "state %s\n", run_state_names[STATE_STOPPED]);
		buf_append(out, &scene->status);
	}
}

struct stream *notices_open(struct scene *scene, int cpu, struct job *wake)
{
	(void)cpu;
	return text_log_open(scene->instance ? scene->instance->notices : scene->notices, wake);
}

struct stream *intervals_open(struct scene *scene, int cpu, struct job *wake)
{
	(void)cpu;
	if (!scene->instance)
		return text_log_open(scene->intervals, wake);
	GUARD(&scene->instance->state);
	return text_log_open(scene->instance->intervals, wake);
}
