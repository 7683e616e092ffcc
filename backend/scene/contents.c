/* Each function here asks the instance if the scene is live, and otherwise answers from the frozen copy. */
#include "backend/scene/internal.h"

struct capture *scene_capture(struct scene *scene, int cpu)
{
	return scene->instance ? instance_refresh(scene->instance, cpu) : capture_get(scene->frozen.capture);
}

struct cursor *scene_cursor(struct scene *scene, int cpu, enum cursor_kind kind, struct job *wake)
{
	return scene->instance ? instance_cursor(scene->instance, cpu, kind, wake)
			       : cursor_open(scene->frozen.capture, cpu, kind, wake);
}

uint64_t scene_window(struct scene *scene)
{
	return scene->instance ? instance_window(scene->instance) : scene->frozen.config.window_ns;
}

int scene_readings(struct scene *scene, int cpu, reading_list *readings)
{
	if (scene->instance)
		return instance_readings(scene->instance, cpu, readings);
	vec_each(reading, &scene->frozen.readings) {
		bool has_values = cpu == ALL_CPUS || reading->cpu == cpu;
		struct reading bare = { reading->event,      reading->uid, reading->time_ns,
					.row = reading->row, .cpu = cpu,   .group = reading->group };

		if (!has_values && reading->cpu != ALL_CPUS)
			continue;
		if (!vec_push(readings, has_values ? *reading : bare))
			return -ENOMEM;
		event_get(reading->event);
	}
	return 0;
}

enum run_state scene_state(struct scene *scene, int cpu)
{
	struct cpu_map cpus;

	if (!scene->instance)
		return STATE_STOPPED;
	machine_cpus(&cpus);
	return cpu == ALL_CPUS || cpuset_has(&cpus.online, cpu) ? instance_state(scene->instance, cpu) : STATE_OFFLINE;
}

void scene_choose_event(const struct scene *scene, struct selection *selection)
{
	if (!scene->chosen_event || selection_names_events(selection))
		return;
	selection->event = scene->chosen_event;
	selection->cores_apart = scene->cores_apart;
}

void scene_print_control(struct scene *scene, int cpu, struct buf *out)
{
	if (scene->instance)
		instance_print_control(scene->instance, cpu, out);
	else if (scene->kind == SCENE_SNAPSHOT)
		config_print(&scene->frozen.config, cpu, out);
	else
		buf_str(out, "# This is a recording. counters lists its events, and status has its command line.\n");
}

void scene_print_status(struct scene *scene, struct buf *out)
{
	if (scene->instance) {
		instance_print_status(scene->instance, out);
	} else {
		buf_printf(out, "state %s\n", run_state_names[STATE_STOPPED]);
		buf_append(out, &scene->frozen.status);
	}
}

struct stream *scene_open_notices(struct scene *scene, struct job *wake)
{
	return scene->instance ? instance_open_notices(scene->instance, wake)
			       : text_log_open(scene->frozen.notices, wake);
}

struct stream *scene_open_intervals(struct scene *scene, struct job *wake)
{
	return scene->instance ? instance_open_intervals(scene->instance, wake)
			       : text_log_open(scene->frozen.intervals, wake);
}
