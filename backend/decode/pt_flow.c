#include "backend/decode/pt_flow.h"

#ifdef WITH_LIBIPT

#include "backend/decode/pt_fast.h"
#include "backend/decode/pt_libipt.h"
#include "backend/decode/pt_settings.h"
#include "backend/decode/pt_sideband.h"

#define BATCH_ITEMS 128

struct pt_flow {
	struct pt_libipt *libipt; /* exactly one of these two */
	struct pt_fast *fast;
	/* Branches and instructions are taken from a batch, one at a time. */
	struct flow_batch batch;
	union {
		struct transfer transfers[BATCH_ITEMS];
		struct code_run runs[BATCH_ITEMS];
	};
	size_t given;
	const uint8_t *sizes; /* of the `left` instructions from `ip` on */
	uint64_t ip;
	uint32_t left;
};

static void flow_free(void *state)
{
	struct pt_flow *flow = state;

	pt_libipt_free(flow->libipt);
	pt_fast_free(flow->fast);
	free(flow);
}

static int flow_new(struct input *input, bool by_instruction)
{
	struct pt_flow *flow = input_state(input, sizeof(*flow), flow_free);
	const char *choice = getenv("TRACEFS_PT_DECODER");
	struct pt_settings settings = { 0 };

	if (!flow)
		return -ENOMEM;
	flow->batch = (struct flow_batch){ .transfers = by_instruction ? NULL : flow->transfers,
					   .runs = by_instruction ? flow->runs : NULL,
					   .capacity = BATCH_ITEMS };
	pt_settings_read(&settings, input);
	if (pt_fast_accepts(&settings) && (!choice || strcmp(choice, "libipt") != 0))
		flow->fast = pt_fast_new(input, &settings.config);
	else
		flow->libipt = pt_libipt_new(input, by_instruction);
	pt_settings_fini(&settings);
	return flow->fast || flow->libipt ? STEP_BUSY : -ENOMEM;
}

static bool is_ready(const struct pt_flow *flow)
{
	return flow && (flow->fast || flow->libipt);
}

static int fill_batch(struct pt_flow *flow, struct flow_batch *batch)
{
	if (flow->fast)
		return pt_fast_next(flow->fast, batch);
	return (batch->runs ? pt_libipt_runs : pt_libipt_moves)(flow->libipt, batch);
}

/* Returns STEP_ROW if the flow's own batch has an item that has not been given. */
static int refill(struct pt_flow *flow)
{
	if (flow->given < flow->batch.count)
		return STEP_ROW;
	flow->given = flow->batch.count = 0;
	return fill_batch(flow, &flow->batch);
}

int pt_next_instruction(struct input *input, uint64_t *ip)
{
	struct pt_flow *flow = input->state;

	if (!is_ready(flow))
		return flow_new(input, true);
	if (!flow->left) {
		const struct code_run *run;
		int step = refill(flow);

		if (step != STEP_ROW)
			return step;
		run = &flow->runs[flow->given++];
		input->source.time_ns = run->time_ns;
		flow->sizes = pt_run_sizes(input, run);
		if (!flow->sizes)
			return -ENOMEM;
		flow->ip = run->ip;
		flow->left = run->instructions;
	}
	*ip = flow->ip;
	flow->ip += *flow->sizes++;
	flow->left--;
	return STEP_ROW;
}

int pt_next_branch(struct input *input, struct branch *branch)
{
	struct pt_flow *flow = input->state;
	const struct transfer *transfer;
	int step;

	if (!is_ready(flow))
		return flow_new(input, false);
	if (flow->libipt)
		return pt_libipt_branch(flow->libipt, branch);
	step = refill(flow);
	if (step != STEP_ROW)
		return step;
	transfer = &flow->transfers[flow->given++];
	input->source.time_ns = transfer->time_ns;
	*branch = (struct branch){ .from = transfer->from, .to = transfer->to, .kind = transfer->kind };
	return transfer->kind ? STEP_ROW : STEP_BUSY;
}

int pt_next_batch(struct input *input, struct flow_batch *batch)
{
	struct pt_flow *flow = input->state;

	return is_ready(flow) ? fill_batch(flow, batch) : flow_new(input, batch->runs);
}

const uint8_t *pt_run_sizes(struct input *input, const struct code_run *run)
{
	static const uint8_t unknown;
	const struct pt_flow *flow = input->state;

	return flow->fast ? pt_fast_sizes(flow->fast, run) : &unknown;
}

uint64_t pt_stretch_time(const struct input *input, size_t at)
{
	struct pt_packet packet = { .type = ppt_psb };
	struct pt_packet_decoder *packets;
	struct pt_config config;
	int result;

	pt_config_init(&config);
	config.begin = (uint8_t *)input->bytes.data + at;
	config.end = (uint8_t *)input->bytes.data + input->bytes.size;
	packets = pt_pkt_alloc_decoder(&config);
	/* Without memory the time is unknown, and the stretch is decoded. */
	if (!packets)
		return NO_TIME;
	result = pt_pkt_sync_set(packets, 0);
	while (result >= 0 && packet.type != ppt_tsc && packet.type != ppt_psbend && packet.type != ppt_ovf)
		result = pt_pkt_next(packets, &packet, sizeof(packet));
	pt_pkt_free_decoder(packets);
	return result >= 0 && packet.type == ppt_tsc ? pt_time_of(input, packet.payload.tsc.tsc) : NO_TIME;
}

#endif
