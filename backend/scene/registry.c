/* Which scenes exist, and under what names. */
#include "backend/scene/internal.h"

#include <stdio.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map scenes; /* all scenes by id. This holds no reference; being listed in a parent's folder does */
static uint32_t last_id;

struct scene *scene_get(struct scene *scene)
{
	GUARD(&lock);
	scene->refs++;
	return scene;
}

void scene_put(struct scene *scene)
{
	bool last;

	if (!scene)
		return;
	pthread_mutex_lock(&lock);
	last = !--scene->refs;
	if (last)
		map_remove(&scenes, scene->id);
	pthread_mutex_unlock(&lock);
	if (last)
		scene_free(scene);
}

static struct scene *taken(struct scene *scene)
{
	if (scene)
		scene->refs++;
	return scene;
}

struct scene *scene_by_id(uint32_t id)
{
	GUARD(&lock);
	return taken(map_pointer(&scenes, id));
}

static bool is_child(const struct scene *scene, const struct scene *parent, enum scene_kind kind)
{
	return scene->listed && scene->parent == parent->id && scene->kind == kind;
}

/* With a NULL name, any. */
static struct scene *find(const struct scene *parent, enum scene_kind kind, const char *name)
{
	map_each(slot, &scenes) {
		struct scene *scene = slot->pointer;

		if (is_child(scene, parent, kind) && (!name || !strcmp(scene->name, name)))
			return scene;
	}
	return NULL;
}

struct scene *scene_child(const struct scene *parent, enum scene_kind kind, const char *name)
{
	GUARD(&lock);
	return taken(find(parent, kind, name));
}

int scene_list(const struct scene *parent, enum scene_kind kind, name_list *names)
{
	GUARD(&lock);
	map_each(slot, &scenes)
		if (is_child(slot->pointer, parent, kind) && name_list_add(names, scene_name(slot->pointer)))
			return -ENOMEM;
	return 0;
}

static int check_room(const struct scene *parent, enum scene_kind kind, const char *name, struct error *err)
{
	int count = 0, most = kind == SCENE_LIVE ? MAX_INSTANCES : MAX_SNAPSHOTS;
	SCOPED_BUF(shown);

	if (!parent->listed)
		return error_set(err, ENOENT, "this instance has been removed");
	if (name && find(parent, kind, name))
		return error_set(err, EEXIST, "that name is taken");
	buf_escaped(&shown, name ? name : "", name ? strlen(name) : 0, "");
	if (name && (shown.size != strlen(name) || shown.size >= sizeof(parent->name)))
		return error_set(err, EINVAL,
				 "a name must be UTF-8, without control characters or backslashes, and cannot "
				 "start with =, +, - or @");
	if (name && kind == SCENE_LIVE && !strcmp(name, parent->name))
		return error_set(err, EEXIST, "'%s' is the name of the instance at the mount's root", name);
	map_each(slot, &scenes)
		count += is_child(slot->pointer, parent, kind);
	if (count >= most)
		return error_set(err, EMFILE, "there may be at most %d %s; remove one with rmdir", most,
				 kind == SCENE_LIVE ? "instances" : "snapshots of an instance");
	return 0;
}

int scenes_check_room(const struct scene *parent, enum scene_kind kind, const char *name, struct error *err)
{
	GUARD(&lock);
	return check_room(parent, kind, name, err);
}

int scenes_add(const struct scene *parent, struct scene *scene, const char *name, struct error *err)
{
	GUARD(&lock);
	if (parent && check_room(parent, scene->kind, name, err))
		return error_result(err);
	if (!map_set_pointer(&scenes, last_id + 1, scene))
		return error_oom(err);
	snprintf(scene->name, sizeof(scene->name), "%s", name ? name : "");
	for (int number = 1; !name && parent && (number == 1 || find(parent, scene->kind, scene->name)); number++)
		snprintf(scene->name, sizeof(scene->name), "trigger-%d", number);
	scene->id = ++last_id;
	scene->parent = parent ? parent->id : 0;
	scene->listed = true;
	scene->refs++;
	return 0;
}

/* The reference that the listing held passes to the caller. */
static struct scene *unlist(const struct scene *parent, enum scene_kind kind, const char *name)
{
	struct scene *scene;

	GUARD(&lock);
	scene = find(parent, kind, name);
	if (scene)
		scene->listed = false;
	return scene;
}

int scene_remove(struct scene *parent, enum scene_kind kind, const char *name)
{
	SCOPED_SCENE(scene) = unlist(parent, kind, name);

	if (!scene)
		return -ENOENT;
	if (scene->instance)
		instance_close(scene->instance, false);
	for (struct scene *snapshot; (snapshot = unlist(scene, SCENE_SNAPSHOT, NULL));)
		scene_put(snapshot);
	return 0;
}

/* The live scene with the lowest id above this one. */
static struct scene *next_live(uint32_t after)
{
	struct scene *next = NULL;

	GUARD(&lock);
	map_each(slot, &scenes) {
		struct scene *scene = slot->pointer;

		if (scene->listed && scene->kind == SCENE_LIVE && scene->id > after && (!next || scene->id < next->id))
			next = scene;
	}
	return taken(next);
}

void scenes_each_live(void (*visit)(struct scene *scene, void *context), void *context)
{
	struct scene *scene;

	for (uint32_t id = 0; (scene = next_live(id)); scene_put(scene)) {
		id = scene->id;
		visit(scene, context);
	}
}
