/* What ptxed.args has to know about the sideband that it names. */
#pragma once

#include "backend/decode/timeline.h"

#define PEVENT_SAMPLE_TYPE (LIVE_SAMPLE_TYPE & ~PERF_SAMPLE_IP)

/* The mapping that the timeline's last item has made, or NULL. */
const struct mapping *item_mapping(const struct timeline *timeline, const struct item *item);
