/*
 * The inside of a struct input, for the decoders in this folder only. A decoder sees a buffer of trace bytes with no
 * loss inside it. It consumes them by advancing `used`, and calls input_more when it needs more.
 */
#pragma once

#include "backend/decode/holes.h"
#include "backend/decode/input.h"
#include "backend/decode/names.h"
#include "backend/decode/seek.h"
#include "backend/decode/timeline_state.h"
#include "backend/decode/trace_info.h"
#include "backend/decode/verdicts.h"

struct input {
	struct source source; /* holds the last row's time and the # lines, even outside a merge */
	struct timeline timeline;
	struct trace_info info;        /* filled in when the first bytes arrive */
	const struct decoder *decoder; /* NULL until the first bytes arrive */
	struct names names;
	uint32_t pid, tid; /* who ran at the last input_catch_up, or NO_PID */
	/* The decoder has not yet consumed the bytes from `used` on. Only input_more moves the buffer. */
	struct buf bytes;
	size_t used;
	uint64_t offset;           /* where `bytes` begins in the raw file, such as pt.bin */
	uint64_t reference;        /* the hardware clock, read soon after these bytes were written */
	bool closed;               /* the next bytes, if any, do not continue these */
	uint64_t row_addresses[2]; /* the code that the last row is about, or 0 */
	struct seek seek;
	/* The remaining fields are private to input.c. */
	const char *hole;             /* the message for the user, if `closed` is due to a loss */
	struct verdicts *in_function; /* if the selection names functions */
	bool ended;
	bool was_late; /* the last bytes were taken when the selected time had already passed */
	void *state;
	void (*free_state)(void *state);
	struct segment segment; /* the part of the current segment not yet copied to `bytes` */
	uint64_t ring_end;      /* the AUX ring offset just past the bytes copied so far, or 0 */
	struct holes holes;
	uint64_t switched_ns;    /* for input_take_switch_time */
	uint64_t next_record_ns; /* no sideband record needs applying before this time */
};

/*
 * Memory for the decoder's state. The first call allocates it zeroed, and later calls return the same block. Returns
 * NULL without memory.
 */
void *input_state(struct input *input, size_t size, void (*free_state)(void *state));
/*
 * Appends more bytes, or sets `closed` if the trace breaks or ends here. If `closed` was already set, it drops the old
 * bytes and moves past the break. Returns any step but STEP_ROW, or -errno.
 */
int input_more(struct input *input);
/*
 * Advances the time, and applies the sideband records up to it, which may change the running thread and its mappings.
 * With NO_TIME it applies all records read so far. Returns 0 or -errno.
 */
int input_catch_up(struct input *input, uint64_t time_ns);
/* Sets the running thread, for a trace that carries thread ids itself, as SPE's context packets do. */
void input_set_thread(struct input *input, uint32_t tid);
/* Adds a # line about the byte at `at` of `bytes`, and gives STEP_NOTE. */
int input_note(struct input *input, size_t at, const char *format, ...) PRINTF(3, 4);

static inline const uint8_t *input_bytes(const struct input *input)
{
	return (const uint8_t *)input->bytes.data + input->used;
}

static inline size_t input_left(const struct input *input)
{
	return input->bytes.size - input->used;
}
