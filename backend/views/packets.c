/* The table `packets`: Intel PT as the hardware wrote it. */
#include "backend/decode/pt_packets.h"
#include "backend/output/table.h"
#include "backend/views/select.h"
#include "views.h"

struct packet_decoder {
	struct input input;
	struct pt_packets packets;
};

static int packets_step(struct source *source)
{
	struct packet_decoder *decoder = CONTAINER_OF(source, struct packet_decoder, input.source);
	/* Nothing here needs the records, but a live capture's would pile up. */
	int error = decoder->input.timeline.capture->recording ? 0 : input_catch_up(&decoder->input, NO_TIME);

	return error ?: pt_packets_next(&decoder->packets, &decoder->input);
}

static void packets_print(struct source *source, struct buf *out)
{
	const struct pt_packets *packets = &CONTAINER_OF(source, struct packet_decoder, input.source)->packets;

	table_number(out, packets->offset, true);
	buf_str(out, packets->name);
	buf_str(out, packets->payload.size ? "\t" : "\t-");
	buf_append(out, &packets->payload);
	buf_char(out, '\n');
}

static void packets_close(struct source *source)
{
	pt_packets_fini(&CONTAINER_OF(source, struct packet_decoder, input.source)->packets);
	decoder_free(source);
}

struct stream *packets_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	static const struct trace_table type = { sizeof(struct packet_decoder), packets_step, packets_print,
						 packets_close };

	return merge_open_decoders("offset\tpacket\tpayload\n", &type, scene, selection, wake);
}
