/* The summaries: each is a heavy stream of what is retained when it is opened, and never waits. */
#pragma once

#include "views.h"

struct stream *folded_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *flame_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *pprof_open(struct scene *scene, const struct selection *selection, struct job *wake);
struct stream *trace_events_open(struct scene *scene, const struct selection *selection, struct job *wake);
