/* The table `packets`: Intel PT as the hardware wrote it. */
#include "backend/decode/pt_packets.h"
#include "backend/output/table.h"
#include "backend/views/select.h"
#include "views.h"

struct packet_decoder {
	struct pt_packets packets;
};

static int packets_step(struct source *source)
{
	struct packet_decoder *decoder = source->context;
	/* Nothing here needs the records, but a live capture's would pile up. */
	int error = input_skip_records(source->input);

	return error ?: pt_packets_next(&decoder->packets, source->input);
}

static void packets_print(struct source *source, struct buf *out)
{
	const struct pt_packets *packets = &((struct packet_decoder *)source->context)->packets;

	table_number(out, packets->offset, true);
	buf_str(out, packets->name);
	buf_str(out, packets->payload.size ? "\t" : "\t-");
	buf_append(out, &packets->payload);
	buf_char(out, '\n');
}

static void packets_close(struct source *source)
{
	pt_packets_fini(&((struct packet_decoder *)source->context)->packets);
	decoder_free(source);
}

struct stream *packets_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	static const struct trace_table type = { sizeof(struct packet_decoder), packets_step, packets_print,
						 packets_close };
	struct selection every_task = *selection;

	/* A packet belongs to no task, time or function. */
	every_task.conditions = NULL;
	every_task.skip_ns = 0;
	every_task.pids = every_task.tids = (struct id_list){ 0 };
	return merge_open_decoders("offset\tpacket\tpayload\n", &type, scene, &every_task, wake);
}
