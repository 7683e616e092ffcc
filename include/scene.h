/* A scene is what one folder of files shows: a live instance, a snapshot or a recording. Safe from any thread. */
#pragma once

#include "config.h"
#include "files.h"
#include "stream.h"

#define ROOT_SCENE 1
#define MAX_INSTANCES 1024
#define MAX_SNAPSHOTS 256

enum scene_kind { SCENE_LIVE, SCENE_SNAPSHOT, SCENE_RECORDING };

struct scene;

/* Makes the root, for this machine. */
int scenes_start_live(struct error *err);
struct recording_options {
	const char *path, *symfs, *kallsyms, *event;
};

/* Makes the root from a perf.data file. */
int scenes_start_recording(const struct recording_options *options, struct error *err);
/* Files on this device are the mount's own, and the daemon must never open one. */
void scenes_set_own_device(uint64_t device);
/* Stops every instance and ends every stream, so that readers can finish. */
void scenes_shut_down(void);
/* Before the process exits: gives back what the kernel would not take back by itself. */
void scenes_finish(void);
/* Acts on any CPU that has come or gone. */
void hotplug_check(void);

/* Each of these gives a reference, or NULL. An id is never used twice, and holds while the scene has references. */
struct scene *scene_by_id(uint32_t id);
struct scene *scene_child(const struct scene *parent, enum scene_kind kind, const char *name);
struct scene *scene_get(struct scene *scene);
void scene_put(struct scene *scene);

static inline void scene_release(struct scene **scene)
{
	scene_put(*scene);
}

#define SCOPED_SCENE(name) struct scene *name SCOPED(scene_release)

uint32_t scene_id(const struct scene *scene);
uint32_t scene_parent_id(const struct scene *scene);
enum scene_kind scene_kind(const struct scene *scene);
const char *scene_name(const struct scene *scene);
/* Seconds since the epoch. */
int64_t scene_birth(const struct scene *scene);
int scene_list(const struct scene *parent, enum scene_kind kind, name_list *names);
/* Makes an instance, or takes a snapshot. */
int scene_make(struct scene *parent, enum scene_kind kind, const char *name, struct scene **made, struct error *err);
int scene_remove(struct scene *parent, enum scene_kind kind, const char *name);

typedef VEC(int) lane_list;

/* Its CPUs in order or, if it is a per-thread recording, its threads. Either is what views take as `cpu`. */
int scene_lanes(const struct scene *scene, lane_list *lanes);
bool scene_is_per_thread(const struct scene *scene);
/* Whether that CPU, or any of ALL_CPUS, has the tracer whose raw file this is. If not, says why. */
bool scene_has_tracer(const struct scene *scene, int cpu, const char *file, struct error *err);

/* Lets `edit` change a copy of the configuration, and applies that whole or not at all. */
int scene_edit(struct scene *scene, change_editor edit, void *context, struct error *err);

/* A number that changes with the state and at each trigger. If it is still `seen`, the waiter's job is posted then. */
uint64_t scene_watch(struct scene *scene, struct waiter *waiter, uint64_t seen);
void scene_unwatch(struct scene *scene, struct waiter *waiter);

/* A frozen scene keeps each blob that it has built, under a key of the caller's. */
typedef int (*blob_builder)(struct scene *scene, const void *context, struct blob **blob);
int scene_blob(struct scene *scene, uint64_t key, blob_builder build, const void *context, const struct blob **blob);
