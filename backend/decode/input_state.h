/* What each CPU's trace decoder reads: unbroken stretches of a tracer's bytes, and who ran when. */
#pragma once

#include "backend/decode/holes.h"
#include "backend/decode/input.h"
#include "backend/decode/names.h"
#include "backend/decode/timeline_state.h"
#include "backend/decode/trace_info.h"

struct input {
	struct source source; /* takes the time and the notes, whether or not a merge reads them */
	struct timeline timeline;
	struct trace_info info;        /* known once there are bytes */
	const struct decoder *decoder; /* likewise; NULL until then */
	struct names names;
	uint32_t pid, tid; /* who ran at the last input_catch_up, or NO_PID */
	/* The bytes from `used` on are the decoder's to take. They move only in input_more. */
	struct buf bytes;
	size_t used;
	uint64_t offset;    /* of the first of `bytes`, in the raw file */
	uint64_t reference; /* the hardware's clock soon after them */
	bool closed;        /* no more follow these without a break */
	/* The rest is its own. */
	const char *hole; /* why it is closed, if something is missing */
	bool ended;
	void *state;
	void (*free_state)(void *state);
	struct segment segment; /* what is left of it */
	uint64_t ring_end;      /* of the bytes taken, or 0 */
	struct holes holes;
	uint64_t next_record_ns; /* no record is due before this */
};

/* The decoder's own memory: zeros at the first call, and the same thereafter. NULL without memory. */
void *input_state(struct input *input, size_t size, void (*free_state)(void *state));
/* Adds bytes or closes them; if they were closed, drops them and moves on. Returns any step but STEP_ROW. */
int input_more(struct input *input);
/* Moves the time forward, applying the records up to it. With NO_TIME, applies all that are known. 0 or -errno. */
int input_catch_up(struct input *input, uint64_t time_ns);
/* Names the thread that is running, where the trace itself knows better than the records. */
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
