/* The file perf.data. */
#include "backend/export/export.h"
#include "backend/scene/contents.h"
#include "views.h"

struct stream *perf_data_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	return export_pipe(scene_cursor(scene, selection->cpu, CURSOR_ALL, wake));
}

int perf_data_blob(struct scene *scene, int cpu, struct blob **blob)
{
	struct capture *capture = scene_capture(scene, cpu);
	int result = export_file(capture, cpu, blob);

	capture_put(capture);
	return result;
}
