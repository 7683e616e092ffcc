/* What views may know of a scene. */
#pragma once

#include "backend/capture/cursor.h"
#include "backend/instance/reading.h"
#include "backend/output/text_log.h"
#include "views.h"

struct scene {
	/* The registry's lock guards these. */
	int refs;
	uint32_t id, parent;
	bool listed;
	char name[256];
	enum scene_kind kind;
	int64_t birth;
	struct instance *instance; /* if it is live */
	/* Otherwise the rest, which never changes but for the cache. */
	struct capture *capture;
	struct config config;
	struct cpuset cpus;
	reading_list readings;
	const struct declared_event *chosen_event; /* by event= */
	struct buf status;
	struct text_log *notices, *intervals;
	pthread_mutex_t blobs_lock;
	struct map blobs;
};

struct scene *scene_new(enum scene_kind kind);
void scene_free(struct scene *scene);
/* Lists it under the parent, or with no parent as the root. A NULL name is the next unused trigger-N. */
int scenes_add(const struct scene *parent, struct scene *scene, const char *name, struct error *err);
/* Whether scenes_add would take it. */
int scenes_check_room(const struct scene *parent, enum scene_kind kind, const char *name, struct error *err);
/* Calls `visit` on each live scene, with no lock held. */
void scenes_each_live(void (*visit)(struct scene *scene, void *context), void *context);
void hotplug_start(void);

/* A reference to the capture, with its statistics fresh for that CPU. */
struct capture *scene_capture(struct scene *scene, int cpu);
struct cursor *scene_cursor(struct scene *scene, int cpu, enum cursor_kind kind, struct job *wake);
uint64_t scene_window(struct scene *scene);
bool scene_readings(struct scene *scene, int cpu, reading_list *readings);
enum run_state scene_state(struct scene *scene, int cpu);
