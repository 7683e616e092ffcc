/* The decoded tables. Each gives a heavy stream, as a stream_view does. */
#pragma once

#include "views.h"

struct stream *samples_open(struct scene *scene, int cpu, struct job *wake);
struct stream *dsos_open(struct scene *scene, int cpu, struct job *wake);
struct stream *branches_open(struct scene *scene, int cpu, struct job *wake);
struct stream *spe_open(struct scene *scene, int cpu, struct job *wake);
struct stream *packets_open(struct scene *scene, int cpu, struct job *wake);
struct stream *instructions_open(struct scene *scene, int cpu, struct job *wake);
struct stream *calls_open(struct scene *scene, int cpu, struct job *wake);

/* The summaries are of what is retained when they are opened, and never wait. */
struct stream *folded_open(struct scene *scene, int cpu, struct job *wake);
struct stream *flame_open(struct scene *scene, int cpu, struct job *wake);
struct stream *pprof_open(struct scene *scene, int cpu, struct job *wake);
struct stream *trace_events_open(struct scene *scene, int cpu, struct job *wake);
