/* The files that say what a scene is doing: control, status, notices and intervals. */
#include "backend/scene/contents.h"
#include "views.h"

void control_show(struct scene *scene, int cpu, struct buf *out)
{
	scene_print_control(scene, cpu, out);
}

void status_show(struct scene *scene, int cpu, struct buf *out)
{
	(void)cpu;
	scene_print_status(scene, out);
}

struct stream *notices_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	(void)selection;
	return scene_open_notices(scene, wake);
}

struct stream *intervals_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	(void)selection;
	return scene_open_intervals(scene, wake);
}
