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
/*
 * Call before the process exits. It removes what the kernel would not clean up by itself, such as uprobe definitions.
 */
void scenes_finish(void);
/* Acts on any CPU that has come or gone. */
void hotplug_check(void);

/*
 * Each of these returns a new reference, or NULL. A scene's id stays valid while it has references, and is never
 * reused.
 */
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

/*
 * Lists the scene's CPUs in order or, for a per-thread recording, its threads. Views take either kind of number as
 * their `cpu` argument. Returns 0 or -ENOMEM.
 */
int scene_lanes(const struct scene *scene, lane_list *lanes);
bool scene_is_per_thread(const struct scene *scene);
/*
 * Whether the CPU (with ALL_CPUS, any CPU) has the tracer whose raw trace file is named `file`. If not, `err` says why.
 */
bool scene_has_tracer(const struct scene *scene, int cpu, const char *file, struct error *err);

/* Lets `edit` change a copy of the configuration, and applies that whole or not at all. */
int scene_edit(struct scene *scene, change_editor edit, void *context, struct error *err);

/*
 * Returns the scene's version, which changes with the run state and at each trigger. If the version still equals
 * `seen`, the waiter is registered, and its job is posted at the next change.
 */
uint64_t scene_watch(struct scene *scene, struct waiter *waiter, uint64_t seen);
void scene_unwatch(struct scene *scene, struct waiter *waiter);

/*
 * Gives the contents of a file of a snapshot or recording. `build` is called the first time that a key is asked for,
 * and the scene then owns and keeps the blob.
 */
typedef int (*blob_builder)(struct scene *scene, const void *context, struct blob **blob);
int scene_blob(struct scene *scene, uint64_t key, blob_builder build, const void *context, const struct blob **blob);
