/* Creating the root scene at start-up, and cleaning up at exit. */
#include "backend/scene/internal.h"
#include "backend/spool/spooling.h"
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
	SCOPED_SCENE(root) = NULL;

	symbols_hold_kernel();
	return scene_open_recording(options, &root, err) ? error_result(err) : scenes_add(NULL, root, "default", err);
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
	instances_await_closing(now_ns() + FINISH_NS);
	probes_sweep();
}
