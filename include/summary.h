/*
 * The summaries. Each covers what the capture holds when the file is opened, and never waits for more. Their streams
 * are marked `heavy`: see stream.h.
 */
#pragma once

#include "views.h"

struct stream *report_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *lines_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *folded_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *durations_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *flame_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *pprof_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *memory_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *trace_events_open(struct scene *scene, const struct selection *selection, struct job *wake);
