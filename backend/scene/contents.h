/* What views may ask of a scene. The answers have the same form whatever its kind. */
#pragma once

#include "backend/capture/cursor.h"
#include "backend/instance/reading.h"
#include "scene.h"
#include "selection.h"

/* Calls `visit` on each live scene, with no lock held. */
void scenes_each_live(void (*visit)(struct scene *scene, void *context), void *context);

/* A reference to the capture, with its statistics fresh for that CPU. */
struct capture *scene_capture(struct scene *scene, int cpu);
struct cursor *scene_cursor(struct scene *scene, int cpu, enum cursor_kind kind, struct job *wake);
uint64_t scene_window(struct scene *scene);
/* Appends the counter readings of one CPU or ALL_CPUS. Returns 0 or -ENOMEM. */
int scene_readings(struct scene *scene, int cpu, reading_list *readings);
enum run_state scene_state(struct scene *scene, int cpu);
/* Fills in the event that the mount option event= chose, if it did and the selection names none. */
void scene_choose_event(const struct scene *scene, struct selection *selection);
void scene_print_control(struct scene *scene, int cpu, struct buf *out);
void scene_print_status(struct scene *scene, struct buf *out);
struct stream *scene_open_notices(struct scene *scene, struct job *wake);
struct stream *scene_open_intervals(struct scene *scene, struct job *wake);
