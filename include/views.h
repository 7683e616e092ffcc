/* The contents of the files. Each view serves every kind of scene, for one CPU or ALL_CPUS. */
#pragma once

#include "scene.h"

typedef void (*text_view)(struct scene *scene, int cpu, struct buf *out);
/* `wake` is posted when a stream that had nothing may have more. NULL without memory. */
typedef struct stream *(*stream_view)(struct scene *scene, int cpu, struct job *wake);
typedef int (*blob_view)(struct scene *scene, int cpu, struct blob **blob);

void control_show(struct scene *scene, int cpu, struct buf *out);
void status_show(struct scene *scene, int cpu, struct buf *out);
void counters_show(struct scene *scene, int cpu, struct buf *out);
void stats_show(struct scene *scene, int cpu, struct buf *out);
void gaps_show(struct scene *scene, int cpu, struct buf *out);
void metrics_show(struct scene *scene, int cpu, struct buf *out);
void ptxed_args_show(struct scene *scene, int cpu, struct buf *out);

struct stream *notices_open(struct scene *scene, int cpu, struct job *wake);
struct stream *intervals_open(struct scene *scene, int cpu, struct job *wake);
struct stream *raw_open(struct scene *scene, int cpu, const char *file, struct job *wake);
struct stream *pevent_open(struct scene *scene, int cpu, struct job *wake);
struct stream *perf_data_open(struct scene *scene, int cpu, struct job *wake);

int raw_blob(struct scene *scene, int cpu, const char *file, struct blob **blob);
int perf_data_blob(struct scene *scene, int cpu, struct blob **blob);
/* All that a stream gives, which must end without waiting. Frees the stream. */
int stream_to_blob(struct stream *stream, struct blob **blob);
int text_to_blob(const struct buf *text, struct blob **blob);

/* A frozen scene keeps each blob that it has built, under a key of the caller's. */
typedef int (*blob_builder)(struct scene *scene, const void *context, struct blob **blob);
int scene_blob(struct scene *scene, uint64_t key, blob_builder build, const void *context, const struct blob **blob);
