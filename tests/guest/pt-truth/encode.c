#include <err.h>
#include <intel-pt.h>
#include <stdlib.h>
#include <string.h>

#include "path.h"

#define RETURN_STACK_DEPTH 64
#define TNT_BITS 6
#define CORE_BUS_RATIO 20

struct encoder {
	struct pt_encoder *libipt;
	uint8_t packet[32];
	FILE *out;
	size_t offset, psb_offset, psb_period_bytes;
	uint64_t steps, last_ip;
	struct pt_packet_tnt pending;
	uint64_t returns[RETURN_STACK_DEPTH];
	size_t depth;
};

static void emit(struct encoder *encoder, struct pt_packet packet)
{
	int size = pt_enc_sync_set(encoder->libipt, 0);

	if (size >= 0)
		size = pt_enc_next(encoder->libipt, &packet);
	if (size < 0)
		errx(1, "cannot encode a packet: %s", pt_errstr(pt_errcode(size)));
	encoder->offset += fwrite(encoder->packet, 1, size, encoder->out);
}

static void flush_decisions(struct encoder *encoder)
{
	if (encoder->pending.bit_size)
		emit(encoder, (struct pt_packet){ .type = ppt_tnt_8, .payload.tnt = encoder->pending });
	encoder->pending = (struct pt_packet_tnt){ 0 };
}

static void emit_decision(struct encoder *encoder, bool taken)
{
	encoder->pending.payload = encoder->pending.payload << 1 | taken;
	if (++encoder->pending.bit_size == TNT_BITS)
		flush_decisions(encoder);
}

static void emit_ip(struct encoder *encoder, enum pt_packet_type type, uint64_t ip)
{
	uint64_t changed = ip ^ encoder->last_ip;
	struct pt_packet_ip payload = { pt_ipc_sext_48, ip };

	if (encoder->last_ip && changed <= UINT16_MAX)
		payload = (struct pt_packet_ip){ pt_ipc_update_16, (uint16_t)ip };
	else if (encoder->last_ip && changed <= UINT32_MAX)
		payload = (struct pt_packet_ip){ pt_ipc_update_32, (uint32_t)ip };
	flush_decisions(encoder);
	emit(encoder, (struct pt_packet){ .type = type, .payload.ip = payload });
	encoder->last_ip = ip;
}

static void emit_disable(struct encoder *encoder)
{
	flush_decisions(encoder);
	emit(encoder, (struct pt_packet){ .type = ppt_tip_pgd, .payload.ip.ipc = pt_ipc_suppressed });
}

/* ip is 0 while tracing is off. The clock counts instructions. */
static void emit_psb(struct encoder *encoder, uint64_t ip)
{
	flush_decisions(encoder);
	encoder->psb_offset = encoder->offset;
	encoder->last_ip = 0;
	encoder->depth = 0;
	emit(encoder, (struct pt_packet){ .type = ppt_psb });
	emit(encoder, (struct pt_packet){ .type = ppt_tsc, .payload.tsc.tsc = encoder->steps + 1 });
	emit(encoder, (struct pt_packet){ .type = ppt_cbr, .payload.cbr.ratio = CORE_BUS_RATIO });
	emit(encoder, (struct pt_packet){ .type = ppt_mode, .payload.mode = { pt_mol_exec, .bits.exec.csl = 1 } });
	if (ip)
		emit_ip(encoder, ppt_fup, ip);
	emit(encoder, (struct pt_packet){ .type = ppt_psbend });
}

static void push_return(struct encoder *encoder, const struct step *step)
{
	/* The CPU ignores a call to the next instruction, which only fetches its own address. */
	if (step->instruction.flow == FLOW_CALL && step->next_ip == step->return_ip)
		return;
	if (encoder->depth == RETURN_STACK_DEPTH)
		memmove(encoder->returns, encoder->returns + 1, --encoder->depth * sizeof(*encoder->returns));
	encoder->returns[encoder->depth++] = step->return_ip;
}

static void emit_return(struct encoder *encoder, uint64_t to)
{
	if (encoder->depth && encoder->returns[--encoder->depth] == to)
		emit_decision(encoder, true);
	else
		emit_ip(encoder, ppt_tip, to);
}

/* Returns whether the step left anything in the trace. */
static bool emit_step(struct encoder *encoder, const struct step *step)
{
	switch (step->instruction.flow) {
	case FLOW_CONDITIONAL:
		emit_decision(encoder, step_is_taken_branch(step));
		return true;
	case FLOW_INDIRECT_JUMP:
	case FLOW_INDIRECT_CALL:
		emit_ip(encoder, ppt_tip, step->next_ip);
		return true;
	case FLOW_RETURN:
		emit_return(encoder, step->next_ip);
		return true;
	case FLOW_SYSCALL:
		emit_disable(encoder);
		emit_ip(encoder, ppt_tip_pge, step->next_ip);
		return true;
	default:
		return false;
	}
}

void encoder_step(struct encoder *encoder, const struct step *step)
{
	encoder->steps++;
	if (step->instruction.flow == FLOW_CALL || step->instruction.flow == FLOW_INDIRECT_CALL)
		push_return(encoder, step);
	/* A PSB right after a packet leaves no doubt about which pass through a loop it is in. */
	if (emit_step(encoder, step) && encoder->offset - encoder->psb_offset >= encoder->psb_period_bytes)
		emit_psb(encoder, step->next_ip);
}

struct encoder *encoder_new(FILE *out, size_t psb_period_bytes, uint64_t first_ip)
{
	struct encoder *encoder = calloc(1, sizeof(*encoder));
	struct pt_config config;

	if (!encoder)
		err(1, "calloc");
	pt_config_init(&config);
	config.begin = encoder->packet;
	config.end = encoder->packet + sizeof(encoder->packet);
	encoder->libipt = pt_alloc_encoder(&config);
	if (!encoder->libipt)
		errx(1, "libipt gives no encoder");
	encoder->out = out;
	encoder->psb_period_bytes = psb_period_bytes;
	emit_psb(encoder, 0);
	emit_ip(encoder, ppt_tip_pge, first_ip);
	return encoder;
}

size_t encoder_sync_offset(const struct encoder *encoder)
{
	return encoder->psb_offset;
}

void encoder_finish(struct encoder *encoder, uint64_t ip)
{
	emit_ip(encoder, ppt_fup, ip);
	emit_disable(encoder);
	pt_free_encoder(encoder->libipt);
	free(encoder);
}
