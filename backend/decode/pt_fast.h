/*
 * The tuned Intel PT decoder. It reads each packet once, and follows the code through a graph of cached blocks
 * (pt_graph.h). It keeps its place between any two packets, so a live trace may arrive in pieces of any size.
 */
#pragma once

#include "backend/decode/batch.h"
#include "backend/decode/input.h"

struct pt_config;
struct pt_fast;
struct pt_settings;

/* False for a trace that only libipt decodes rightly. */
bool pt_fast_accepts(const struct pt_settings *settings);
/* NULL without memory. */
struct pt_fast *pt_fast_new(struct input *input, const struct pt_config *config);
void pt_fast_free(struct pt_fast *fast);
/* Fills an empty batch, as input_next_batch does. All batches must be of one kind. */
int pt_fast_next(struct pt_fast *fast, struct flow_batch *batch);
/* As input_run_sizes. */
const uint8_t *pt_fast_sizes(struct pt_fast *fast, const struct code_run *run);
