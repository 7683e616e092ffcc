/* Intel's Branch Trace Store. */
#include "backend/tracers/tracer.h"

#define ENTRY_BYTES 24

static void bts_defaults(struct encoding *encoding, struct perf_event_attr *attr)
{
	(void)encoding;
	attr->sample_period = 1;
}

static void bts_describe(const struct trace_setup *setup, struct buf *words)
{
	const uint64_t info[] = {
		setup->encoding->type, setup->conv.shift, setup->conv.mult, setup->conv.zero, setup->conv.valid, 0,
	};

	buf_add(words, info, sizeof(info));
}

static struct unwrapped bts_unwrap(const uint8_t *ring, size_t size, uint64_t position)
{
	size_t usable = size - size % ENTRY_BYTES, head = min_u64(position % size, usable);

	return (struct unwrapped){ ring_has_wrapped(ring, usable, head) ? head : usable, usable, head, true };
}

const struct tracer tracer_bts = {
	.name = "intel_bts",
	.title = "Intel Branch Trace Store",
	.file = "bts.bin",
	.architecture = "86",
	.absence = "it needs an Intel CPU with page-table isolation off, and the hypervisor of a virtual machine "
		   "usually hides it",
	.auxtrace_type = 2,
	.describes_clock = true,
	.entry_bytes = ENTRY_BYTES,
	.defaults = bts_defaults,
	.describe = bts_describe,
	.unwrap = bts_unwrap,
};
