/* The table `instructions`: each one that Intel PT saw run. */
#include "backend/decode/pt_flow.h"
#include "backend/output/table.h"
#include "views.h"

struct instruction_decoder {
	struct input input;
	struct pt_flow *flow;
	uint64_t ip;
};

static int instructions_step(struct source *source)
{
	struct instruction_decoder *decoder = CONTAINER_OF(source, struct instruction_decoder, input.source);

	return pt_next_instruction(&decoder->flow, &decoder->input, &decoder->ip);
}

static void instructions_print(struct source *source, struct buf *out)
{
	struct instruction_decoder *decoder = CONTAINER_OF(source, struct instruction_decoder, input.source);

	input_add_stamp(&decoder->input, out);
	table_address(out, decoder->ip, true);
	names_add_symbol(&decoder->input.names, decoder->ip, out);
	names_add_dso(&decoder->input.names, decoder->ip, out);
	table_end(out);
}

static void instructions_close(struct source *source)
{
	pt_flow_free(CONTAINER_OF(source, struct instruction_decoder, input.source)->flow);
	decoder_free(source);
}

struct stream *instructions_open(struct scene *scene, int cpu, struct job *wake)
{
	static const struct decoder_type type = { sizeof(struct instruction_decoder), instructions_step,
						  instructions_print, instructions_close };

	return merge_open_decoders("time_ns\tcpu\ttid\tip\tsymbol\tdso\n", &type, scene, cpu, wake);
}
