/*
 * Names the frames of a stack. A call that never returns may be the last instruction of its function, so its return
 * address lies in padding or in the next function. Such an address is named after the byte before it.
 */
#include "backend/decode/stack.h"

#include <fnmatch.h>

/* Code whose first byte is put on a stack as a return address, although no call comes before it. */
static const char *const trampolines[] = {
	"__restore_rt",      "__restore",          "__kernel_*sigreturn",
	"__start*context",   "runtime.sigreturn*", "*ret*_trampoline",
	"return_to_handler", "ret_from_fork*",     NULL,
};

/* The kernel's entry code on x86 and arm64. The frame outside it is the interrupted instruction itself. */
static const char *const interrupt_entries[] = {
	"asm_exc_*",
	"asm_sysvec_*",
	"asm_*_interrupt",
	"asm_fred_entrypoint_kernel",
	"ret_from_intr",
	"apic_timer_interrupt",
	"page_fault",
	"el1h_64_*",
	"el1_irq",
	"el1_sync",
	NULL,
};

static bool is_one_of(const char *symbol, const char *const *patterns)
{
	while (symbol && *patterns)
		if (!fnmatch(*patterns++, symbol, 0))
			return true;
	return false;
}

int frame_locate(const struct stack_source *source, uint32_t pid, const struct frame *frame, struct location *location)
{
	int error = symbols_lookup(source->symbols, source->tasks, pid, frame->address, location);
	bool interrupted = false;

	/* The byte before address 0 would be the kernel's, and cost a reading of kallsyms. */
	if (error || !frame->after_call || !frame->address || location->start < frame->address ||
	    is_one_of(location->symbol, trampolines))
		return error;
	if (frame->kernel) {
		error = symbols_lookup(source->symbols, source->tasks, pid, frame[-1].address, location);
		interrupted = !error && is_one_of(location->symbol, interrupt_entries);
	}
	error = symbols_lookup(source->symbols, source->tasks, pid, frame->address - !interrupted, location);
	location->provisional |= frame->kernel;
	return error;
}
