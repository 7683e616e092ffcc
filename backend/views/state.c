/* The files that say what a scene is doing: control, status, notices and intervals. */
#include "backend/instance/instance.h"
#include "backend/scene/scene.h"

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
