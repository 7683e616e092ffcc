/* The # lines with which a decoded table reports lost records. */
#pragma once

#include "backend/decode/timeline.h"

/* If the item reports a loss or is malformed, appends a # line about it. Returns whether it did. */
bool table_note_loss(struct buf *out, const struct item *item);
