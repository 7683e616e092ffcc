/* Decides whether a sample's stack, or an address in a trace, holds one of the functions that a selection names. */
#pragma once

#include "backend/decode/stack.h"
#include "backend/decode/timeline.h"

struct sample_filter;

/* Returns 1, 0 or -ENOMEM. `*filter` starts as NULL, and keeps the symbols from one sample to the next. */
int sample_filter_passes(struct sample_filter **filter, const struct timeline *timeline,
			 const struct selection *selection, const struct item *item);
void sample_filter_free(struct sample_filter *filter);
/* The same for one frame. With inlined frames selected, the functions that were inlined there count too. */
int frame_passes(const struct stack_source *source, const struct selection *selection, uint32_t pid,
		 const struct frame *frame);
