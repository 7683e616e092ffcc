/*
 * One CPU's hardware trace, ready to be decoded, together with the sideband records that say which thread ran when.
 * Rows come from the functions of decoders.h, calls.h, spe.h or pt_packets.h. After each row, the functions here give
 * its time, its thread and the names of its addresses. One thread at a time may use an input.
 */
#pragma once

#include "backend/decode/merge.h"
#include "backend/decode/names.h"

struct input;

/* Owns the cursor from now on, as timeline_new does. The selection must be of one CPU. NULL without memory. */
struct input *input_new(struct cursor *cursor, const struct selection *selection);
void input_free(struct input *input);
/* Where the decoder leaves its # lines about losses and errors. Fill in its callbacks to add it to a merge. */
struct source *input_source(struct input *input);
/*
 * Makes several inputs use one set of symbols, copies of code and blocks. Only one thread at a time may then use them.
 * `*common` starts as NULL; the caller passes it to symbols_free after the last call. Returns 0 or -ENOMEM.
 */
int input_share_symbols(struct input *input, struct symbols **common);
/* For a reader that needs no threads or names: lets go of the sideband, which would pile up in a live capture. */
int input_skip_records(struct input *input);

/* The time, task and CPU of the last row. */
struct stamp input_stamp(const struct input *input);
/* When a thread first left the CPU since this was last called, or NO_TIME. */
uint64_t input_take_switch_time(struct input *input);
/* Whether the last row is in the selection that the input was made with. */
bool input_is_selected(const struct input *input);
/* Whether the selected time has passed, so that a hole found now takes nothing from it. */
bool input_is_late(const struct input *input);
/* Finds when the trace begins, or NO_TIME, on an input that has no other use. Returns 0 or -errno. */
int input_first_time(struct input *input, uint64_t *time_ns);
const struct tasks *input_tasks(const struct input *input);
/* Names an address of the process that is running, as symbols_lookup does. */
int input_locate(struct input *input, uint64_t address, struct location *location);
/* A faster way to the same names, as the text of table columns: see names.h. */
struct names *input_names(struct input *input);
/* Adds the columns time_ns, cpu and tid. */
void input_add_stamp(const struct input *input, struct buf *out);
