/* The # lines by which a decoded table tells of lost records. */
#pragma once

#include "backend/decode/timeline.h"

/* If the item tells of a loss or is malformed, adds the # line for it. */
bool table_note_loss(struct buf *out, const struct item *item);
