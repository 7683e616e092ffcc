/*
 * The contents of the files. Each view works on any scene (an instance, a snapshot or a recording), and shows either
 * one CPU or ALL_CPUS.
 */
#pragma once

#include "scene.h"
#include "selection.h"

typedef void (*text_view)(struct scene *scene, int cpu, struct buf *out);
/* `wake` is posted when a stream that had no data may have some. Returns NULL without memory. */
typedef struct stream *(*stream_view)(struct scene *scene, const struct selection *selection, struct job *wake);
typedef int (*blob_view)(struct scene *scene, int cpu, struct blob **blob);

/* Refuses conditions that name an event which the scene lacks. Returns 0 or -EINVAL. */
int where_check(struct scene *scene, const struct conditions *conditions, struct error *err);
/* Narrows a selection of everything to the conditions, which must outlive it. Returns 0 or -ENOMEM. */
int where_select(struct scene *scene, const struct conditions *conditions, struct selection *selection);

void capabilities_show(struct buf *out);
void control_show(struct scene *scene, int cpu, struct buf *out);
void status_show(struct scene *scene, int cpu, struct buf *out);
void counters_show(struct scene *scene, int cpu, struct buf *out);
void ratios_show(struct scene *scene, int cpu, struct buf *out);
void stats_show(struct scene *scene, int cpu, struct buf *out);
void gaps_show(struct scene *scene, int cpu, struct buf *out);
void metrics_show(struct scene *scene, int cpu, struct buf *out);
void ptxed_args_show(struct scene *scene, int cpu, struct buf *out);
void vdso_show(struct scene *scene, int cpu, struct buf *out);

struct stream *notices_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *intervals_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *raw_open(struct scene *scene, int cpu, const char *file, struct job *wake);
struct stream *pevent_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *pevent_secondary_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *perf_data_open(struct scene *scene, const struct selection *selection, struct job *wake);

/* The decoded tables. Their streams are marked `heavy`, because filling them takes much CPU time: see stream.h. */
struct stream *samples_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *dsos_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *bundle_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *branches_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *spe_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *packets_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *instructions_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *calls_open(struct scene *scene, const struct selection *selection, struct job *wake);

int raw_blob(struct scene *scene, int cpu, const char *file, struct blob **blob);
int perf_data_blob(struct scene *scene, int cpu, struct blob **blob);
