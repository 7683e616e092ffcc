/* The table `calls`: the call tree that Intel PT saw. */
#include "backend/decode/calls.h"
#include "backend/output/table.h"
#include "backend/views/select.h"
#include "views.h"

struct call_decoder {
	struct calls calls;
	struct call call;
};

static int calls_step(struct source *source)
{
	struct call_decoder *decoder = source->context;

	return calls_next(&decoder->calls, source->input, &decoder->call);
}

static void calls_print(struct source *source, struct buf *out)
{
	struct call_decoder *decoder = source->context;

	input_add_stamp(source->input, out);
	table_number(out, decoder->call.depth, true);
	buf_str(out, decoder->call.is_return ? "return\t" : "call\t");
	names_add_symbol(input_names(source->input), decoder->call.address, out);
	names_add_dso(input_names(source->input), decoder->call.address, out);
	table_end(out);
}

static void calls_close(struct source *source)
{
	calls_fini(&((struct call_decoder *)source->context)->calls);
	decoder_free(source);
}

struct stream *calls_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	static const struct trace_table type = { sizeof(struct call_decoder), calls_step, calls_print, calls_close };

	return merge_open_decoders("time_ns\tcpu\ttid\tdepth\tkind\tsymbol\tdso\n", &type, scene, selection, wake);
}
