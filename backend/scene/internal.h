/* The parts of a scene, for this folder alone. */
#pragma once

#include "backend/base/map.h"
#include "backend/instance/instance.h"
#include "backend/scene/contents.h"

struct scene {
	/* The registry's lock guards these. */
	int refs;
	uint32_t id, parent;
	bool listed;
	char name[256];
	enum scene_kind kind;
	int64_t birth;
	struct instance *instance; /* if it is live */
	/* A snapshot or recording uses the fields below. Only `blobs`, the cache of built files, ever changes. */
	struct frozen frozen;
	const struct declared_event *chosen_event; /* by event= */
	bool cores_apart;                          /* event= named it on one kind of core */
	pthread_mutex_t blobs_lock;
	struct map blobs;
};

struct scene *scene_new(enum scene_kind kind);
void scene_free(struct scene *scene);
/* Lists it under the parent, or with no parent as the root. A NULL name is the next unused trigger-N. */
int scenes_add(const struct scene *parent, struct scene *scene, const char *name, struct error *err);
/* Whether scenes_add would take it. */
int scenes_check_room(const struct scene *parent, enum scene_kind kind, const char *name, struct error *err);
void hotplug_start(void);
/*
 * Opens a recording as a scene that is not yet listed. *scene is set even on failure, and the caller must drop that
 * reference.
 */
int scene_open_recording(const struct recording_options *options, struct scene **scene, struct error *err);
