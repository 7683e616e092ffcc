/* The daemon's first scene, and its last acts. */
#include "backend/instance/instance.h"
#include "backend/recording/recording.h"
#include "backend/scene/scene.h"
#include "backend/symbols/symbols.h"
#include "files.h"

#define FINISH_NS (5 * NS_PER_S)
#define LAST_WRITES_NS (60 * NS_PER_S)

int scenes_start_live(struct error *err)
{
	SCOPED_SCENE(root) = NULL;

	probes_sweep();
	hotplug_start();
	return scene_make(NULL, SCENE_LIVE, "default", &root, err);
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
	event_groups_await_closing(now_ns() + FINISH_NS);
	probes_sweep();
}
