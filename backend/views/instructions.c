/* The table `instructions`: each one that Intel PT saw run. */
#include "backend/decode/decoders.h"
#include "backend/output/table.h"
#include "backend/views/select.h"
#include "views.h"

struct instruction_decoder {
	uint64_t ip;
};

static int instructions_step(struct source *source)
{
	struct instruction_decoder *decoder = source->context;

	return input_next_instruction(source->input, &decoder->ip);
}

static void instructions_print(struct source *source, struct buf *out)
{
	struct instruction_decoder *decoder = source->context;

	input_add_stamp(source->input, out);
	table_address(out, decoder->ip, true);
	names_add_symbol(input_names(source->input), decoder->ip, out);
	names_add_dso(input_names(source->input), decoder->ip, out);
	table_end(out);
}

struct stream *instructions_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	static const struct trace_table type = { sizeof(struct instruction_decoder), instructions_step,
						 instructions_print, decoder_free };

	return merge_open_decoders("time_ns\tcpu\ttid\tip\tsymbol\tdso\n", &type, scene, selection, wake);
}
