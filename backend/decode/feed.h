/*
 * Decodes several lanes ahead of one reader, on the decoder pool. A lane's spans do not depend on who decoded them or
 * when, so the reader's result is the same on any number of threads. The reader decodes for itself whatever is not
 * ready, so it never depends on a free worker.
 */
#pragma once

#include "backend/decode/mover.h"

struct feed;

/*
 * `has_rows` says that the reader will do more with the moves than add them up. The selection must outlive the feed.
 * NULL without memory.
 */
struct feed *feed_new(bool has_rows, const struct selection *selection);
/* The callees of its moves end with it. */
void feed_free(struct feed *feed);
/* Adds a lane, before the first feed_next. The feed owns the input even if this fails. 0 or -ENOMEM. */
int feed_add(struct feed *feed, struct input *input);
/*
 * Takes back `*span`, unless that is NULL, and sets it to the lane's next one or to NULL. Lanes are numbered from 0.
 * Returns STEP_ROW with a span, STEP_BUSY, STEP_END or -errno.
 */
int feed_next(struct feed *feed, size_t lane, struct span **span);
