#ifdef WITH_LIBIPT

#include "backend/decode/pt_walk.h"

#include "backend/decode/pt_sideband.h"
#include "backend/decode/pt_sync.h"

/* This is twice the longest PSB period that the hardware can be set to. */
#define MAX_STRETCH_BYTES (128 * MIB)
#define MAX_HEADER_BYTES (4 * KIB)
/*
 * A loop of direct jumps consumes no trace, so decoding it would never end. This limit stops it; real code runs far
 * fewer instructions for each byte of trace.
 */
#define MAX_INSTRUCTIONS_PER_BYTE 16384

int pt_walk_init(struct pt_walk *walk, struct input *input, bool by_instruction)
{
	walk->input = input;
	walk->by_instruction = by_instruction;
	return code_image_init(&walk->code, input);
}

static void drop_decoder(struct pt_walk *walk)
{
	pt_blk_free_decoder(walk->blocks);
	pt_insn_free_decoder(walk->instructions);
	walk->blocks = NULL;
	walk->instructions = NULL;
}

void pt_walk_fini(struct pt_walk *walk)
{
	drop_decoder(walk);
	code_image_fini(&walk->code);
	pt_settings_fini(&walk->settings);
}

/* The size of the PSB's header: 0 if it is damaged or cut off by an overflow, -1 if the rest is yet to come. */
static int header_size(const uint8_t *psb, size_t size)
{
	struct pt_config config = { .size = sizeof(config), .begin = (uint8_t *)psb };
	struct pt_packet packet = { .type = ppt_psb };
	struct pt_packet_decoder *decoder;
	int status, total = 0;

	config.end = config.begin + min_u64(size, MAX_HEADER_BYTES);
	decoder = pt_pkt_alloc_decoder(&config);
	status = decoder ? pt_pkt_sync_set(decoder, 0) : -pte_nomem;
	while (status >= 0 && packet.type != ppt_psbend && packet.type != ppt_ovf)
		total += status = pt_pkt_next(decoder, &packet, sizeof(packet));
	pt_pkt_free_decoder(decoder);
	if (status == -pte_eos && size < MAX_HEADER_BYTES)
		return -1;
	return status >= 0 && packet.type == ppt_psbend ? total : 0;
}

static uint64_t decoder_tsc(const struct pt_walk *walk)
{
	uint64_t tsc = 0;
	int status = walk->blocks ? pt_blk_time(walk->blocks, &tsc, NULL, NULL)
				  : pt_insn_time(walk->instructions, &tsc, NULL, NULL);

	return status < 0 ? 0 : tsc;
}

static void set_time(struct pt_walk *walk, uint64_t tsc)
{
	struct source *source = &walk->input->source;

	if (tsc != walk->tsc)
		source->time_ns = max_u64(source->time_ns, pt_time_of(walk->input, tsc));
	walk->tsc = tsc;
}

/* Only the kernel changes threads and mappings, so records are applied only where it may have run. */
static int follow_tasks(struct pt_walk *walk)
{
	int error = input_catch_up(walk->input, walk->input->source.time_ns);

	walk->may_switch = false;
	code_image_follow(&walk->code);
	return error;
}

static int follow_filters(struct pt_walk *walk)
{
	return pt_settings_step(&walk->settings, walk->input,
				walk->blocks ? pt_blk_get_config(walk->blocks) : pt_insn_get_config(walk->instructions),
				walk->code.instructions, walk->code.instructions < walk->given_instructions);
}

static int start_decoder(struct pt_walk *walk, size_t size)
{
	struct pt_config *config = &walk->settings.config;

	if (!config->size)
		pt_settings_read(&walk->settings, walk->input);
	if (pt_settings_start(&walk->settings, walk->tried))
		return -ENOMEM;
	if (!walk->by_instruction)
		config->flags.variant.block.end_on_call = config->flags.variant.block.end_on_jump = 1;
	config->begin = (uint8_t *)input_bytes(walk->input);
	config->end = config->begin + size;
	if (walk->by_instruction && (walk->instructions = pt_insn_alloc_decoder(config))) {
		pt_insn_set_image(walk->instructions, walk->code.image);
		walk->status = pt_insn_sync_set(walk->instructions, 0);
	} else if (!walk->by_instruction && (walk->blocks = pt_blk_alloc_decoder(config))) {
		pt_blk_set_image(walk->blocks, walk->code.image);
		walk->status = pt_blk_sync_set(walk->blocks, 0);
	} else {
		return -ENOMEM;
	}
	code_image_start(&walk->code, walk->tried);
	walk->events = 0;
	if (!walk->tried)
		set_time(walk, decoder_tsc(walk));
	walk->may_switch = true;
	walk->tried = size;
	return STEP_BUSY;
}

static int begin_stretch(struct pt_walk *walk)
{
	struct input *input = walk->input;
	int step = walk->searched ? STEP_ROW : pt_skip_to_psb(input), header;
	size_t left = input_left(input), next;

	if (step != STEP_ROW)
		return step;
	next = pt_find_psb(input_bytes(input), left, max_u64(walk->searched, PSB_BYTES));
	header = next < left ? header_size(input_bytes(input) + next, left - next) : -1;
	walk->searched = next < left ? next : left - PSB_BYTES + 1;
	if (header >= 0 || input->closed || left > MAX_STRETCH_BYTES) {
		walk->size = next;
		return start_decoder(walk, next + (size_t)(header > 0 ? header : 0));
	}
	step = input_more(input);
	return step == -EAGAIN && next > walk->tried ? start_decoder(walk, next) : step;
}

static int note_error(struct pt_walk *walk, size_t at)
{
	struct input *input = walk->input;

	if (walk->status != -pte_nomap)
		return input_note(input, at, "error: %s", pt_errstr(pt_errcode(walk->status)));
	return pt_note_missing_code(input, at, walk->code.missing, walk->code.reason);
}

static int end_stretch(struct pt_walk *walk)
{
	struct input *input = walk->input;
	bool failed = walk->status < 0 && walk->status != -pte_eos;
	int step = STEP_BUSY;
	uint64_t at = 0;

	(void)(walk->blocks ? pt_blk_get_offset(walk->blocks, &at) : pt_insn_get_offset(walk->instructions, &at));
	/* Some CPUs put an address in the next header though tracing is off, which only its own decoder can tell. */
	if (failed && (walk->tracing || !walk->size || at <= walk->size || walk->status == -pte_nomap))
		step = note_error(walk, input->used + at);
	drop_decoder(walk);
	if (walk->size || failed) {
		input->used += walk->size ?: PSB_BYTES;
		walk->size = walk->searched = walk->tried = 0;
		walk->given_events = walk->given_instructions = 0;
	}
	return step;
}

static int next_event(struct pt_walk *walk, struct pt_event *event)
{
	walk->status = walk->blocks ? pt_blk_event(walk->blocks, event, sizeof(*event))
				    : pt_insn_event(walk->instructions, event, sizeof(*event));
	if (walk->status < 0 || ++walk->events <= walk->given_events)
		return STEP_BUSY;
	walk->given_events = walk->events;
	if (event->has_tsc)
		set_time(walk, event->tsc);
	if (event->type == ptev_disabled || event->type == ptev_async_disabled)
		walk->tracing = false;
	walk->may_switch |= event->type == ptev_enabled || event->type == ptev_overflow;
	if (event->type != ptev_overflow)
		return STEP_ROW;
	return input_note(walk->input, walk->input->used, "overflow: the CPU dropped trace, after the PSB here");
}

static void read_instruction(struct pt_walk *walk, struct pt_block *block)
{
	struct pt_insn instruction = { .iclass = ptic_error };

	walk->status = pt_insn_next(walk->instructions, &instruction, sizeof(instruction));
	block->ip = block->end_ip = instruction.ip;
	block->ninsn = instruction.iclass != ptic_error;
}

static int next_block(struct pt_walk *walk, struct pt_block *block)
{
	uint64_t tsc = decoder_tsc(walk);

	block->ninsn = 0;
	if (walk->blocks)
		walk->status = pt_blk_next(walk->blocks, block, sizeof(*block));
	else
		read_instruction(walk, block);
	walk->code.instructions += block->ninsn;
	if (walk->code.instructions > walk->tried * MAX_INSTRUCTIONS_PER_BYTE ||
	    (!block->ninsn && walk->status >= 0 && !(walk->status & (pts_event_pending | pts_eos))))
		walk->status = -pte_bad_query;
	/* The branch was taken even though its target's code is missing, so return an empty block at the target. */
	if (walk->code.instructions <= walk->given_instructions)
		return walk->blocks && walk->status == -pte_nomap && !block->ninsn ? STEP_ROW : STEP_BUSY;
	walk->given_instructions = walk->code.instructions;
	walk->tracing = true;
	walk->may_switch = (int64_t)block->ip < 0;
	set_time(walk, tsc);
	return STEP_ROW;
}

int pt_walk_next(struct pt_walk *walk, struct pt_move *move)
{
	int error;

	if (walk->code.failed)
		return -ENOMEM;
	if (!walk->blocks && !walk->instructions)
		return begin_stretch(walk);
	if (walk->status < 0 || (walk->status & (pts_eos | pts_event_pending)) == pts_eos)
		return end_stretch(walk);
	if (walk->code.repeated < walk->code.changes.count)
		code_image_repeat(&walk->code);
	move->is_event = walk->status & pts_event_pending;
	if (move->is_event)
		return next_event(walk, &move->event);
	if (walk->may_switch && walk->code.instructions >= walk->given_instructions && (error = follow_tasks(walk)))
		return error;
	if (walk->settings.filters.count && (error = follow_filters(walk)))
		return error;
	return next_block(walk, &move->block);
}

#endif
