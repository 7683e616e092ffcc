#include "backend/decode/pt_packets.h"

#ifdef WITH_LIBIPT

#include "backend/decode/input_state.h"
#include "backend/decode/pt_sync.h"

#include <intel-pt.h>

static const char *const packet_names[] = {
	[ppt_pad] = "PAD",       [ppt_psb] = "PSB",         [ppt_psbend] = "PSBEND",   [ppt_fup] = "FUP",
	[ppt_tip] = "TIP",       [ppt_tip_pge] = "TIP.PGE", [ppt_tip_pgd] = "TIP.PGD", [ppt_tnt_8] = "TNT",
	[ppt_tnt_64] = "TNT",    [ppt_mode] = "MODE.Exec",  [ppt_pip] = "PIP",         [ppt_vmcs] = "VMCS",
	[ppt_cbr] = "CBR",       [ppt_tsc] = "TSC",         [ppt_tma] = "TMA",         [ppt_mtc] = "MTC",
	[ppt_cyc] = "CYC",       [ppt_stop] = "TraceStop",  [ppt_ovf] = "OVF",         [ppt_mnt] = "MNT",
	[ppt_exstop] = "EXSTOP", [ppt_mwait] = "MWAIT",     [ppt_pwre] = "PWRE",       [ppt_pwrx] = "PWRX",
	[ppt_ptw] = "PTW",
};

/* A packet holds only the low bytes in which its address differs from the last. */
static void describe_ip(struct pt_packets *packets, const struct pt_packet_ip *packet)
{
	static const uint64_t kept[8] = { [pt_ipc_update_16] = UINT64_MAX << 16,
					  [pt_ipc_update_32] = UINT64_MAX << 32,
					  [pt_ipc_update_48] = UINT64_MAX << 48 };

	if (packet->ipc == pt_ipc_suppressed)
		return;
	packets->last_ip = (packets->last_ip & kept[packet->ipc & 7]) | packet->ip;
	if (packet->ipc == pt_ipc_sext_48 && packet->ip >> 47)
		packets->last_ip |= UINT64_MAX << 48;
	buf_hex(&packets->payload, packets->last_ip);
}

static void describe_mode(struct pt_packets *packets, const struct pt_packet_mode *mode)
{
	if (mode->leaf == pt_mol_exec) {
		buf_decimal(&packets->payload, mode->bits.exec.csl ? 64 : mode->bits.exec.csd ? 32 : 16);
		return;
	}
	packets->name = "MODE.TSX";
	buf_printf(&packets->payload, "intx=%d abort=%d", mode->bits.tsx.intx, mode->bits.tsx.abrt);
}

static void describe_fields(const struct pt_packet *packet, struct buf *out)
{
	const __typeof__(packet->payload) *is = &packet->payload;

	switch (packet->type) {
	case ppt_tnt_8:
	case ppt_tnt_64:
		for (unsigned bit = is->tnt.bit_size; bit-- > 0;)
			buf_char(out, is->tnt.payload >> bit & 1 ? 'T' : 'N');
		return;
	case ppt_pip:
		buf_hex(out, is->pip.cr3);
		return buf_str(out, is->pip.nr ? " guest" : "");
	case ppt_vmcs:
		return buf_hex(out, is->vmcs.base);
	case ppt_cbr:
		return buf_hex(out, is->cbr.ratio);
	case ppt_tsc:
		return buf_hex(out, is->tsc.tsc);
	case ppt_mtc:
		return buf_hex(out, is->mtc.ctc);
	case ppt_cyc:
		return buf_hex(out, is->cyc.value);
	case ppt_mnt:
		return buf_hex(out, is->mnt.payload);
	case ppt_ptw:
		return buf_hex(out, is->ptw.payload);
	case ppt_tma:
		return buf_printf(out, "ctc=0x%x fc=0x%x", is->tma.ctc, is->tma.fc);
	case ppt_mwait:
		return buf_printf(out, "hints=0x%x extensions=0x%x", is->mwait.hints, is->mwait.ext);
	case ppt_pwre:
		return buf_printf(out, "state=%d substate=%d hardware=%d", is->pwre.state, is->pwre.sub_state,
				  is->pwre.hw);
	case ppt_pwrx:
		return buf_printf(out, "last=%d deepest=%d interrupt=%d store=%d autonomous=%d", is->pwrx.last,
				  is->pwrx.deepest, is->pwrx.interrupt, is->pwrx.store, is->pwrx.autonomous);
	default:
		return;
	}
}

static int take_packet(struct pt_packets *packets, struct input *input, const struct pt_packet *packet)
{
	enum pt_packet_type type = packet->type;
	size_t start = input->used;

	packets->offset = input->offset + start;
	packets->name = type < COUNT_OF(packet_names) && packet_names[type] ? packet_names[type] : "unknown";
	packets->payload.size = 0;
	input->used += packet->size;
	if (type == ppt_pad) {
		while (input_left(input) && !*input_bytes(input))
			input->used++;
		buf_decimal(&packets->payload, input->used - start);
	} else if (type == ppt_fup || type == ppt_tip || type == ppt_tip_pge || type == ppt_tip_pgd) {
		describe_ip(packets, &packet->payload.ip);
	} else if (type == ppt_mode) {
		describe_mode(packets, &packet->payload.mode);
	} else if (type == ppt_psb) {
		packets->last_ip = 0;
	} else if (type == ppt_ovf) {
		input_note(input, start, "overflow: the CPU dropped trace");
	} else {
		describe_fields(packet, &packets->payload);
	}
	return STEP_ROW;
}

static void drop_decoder(struct pt_packets *packets)
{
	pt_pkt_free_decoder(packets->decoder);
	packets->decoder = NULL;
}

static int read_packet(struct pt_packets *packets, const struct input *input, struct pt_packet *packet)
{
	struct pt_config config;
	int status;

	if (!input_left(input))
		return -pte_eos;
	if (!packets->decoder) {
		pt_config_init(&config);
		config.begin = (uint8_t *)input->bytes.data;
		config.end = config.begin + input->bytes.size;
		packets->decoder = pt_pkt_alloc_decoder(&config);
	}
	status = packets->decoder ? pt_pkt_sync_set(packets->decoder, input->used) : -pte_nomem;
	return status < 0 ? status : pt_pkt_next(packets->decoder, packet, sizeof(*packet));
}

int pt_packets_next(struct pt_packets *packets, struct input *input)
{
	struct pt_packet packet;
	int status;

	if (input->source.note.size)
		return STEP_NOTE;
	if (!packets->synced && (status = pt_skip_to_psb(input)) != STEP_ROW)
		return status;
	packets->synced = true;
	status = read_packet(packets, input, &packet);
	if (status >= 0)
		return take_packet(packets, input, &packet);
	drop_decoder(packets);
	packets->synced = status == -pte_eos && !input->closed;
	if (status == -pte_eos)
		return input_more(input);
	return status == -pte_nomem ? -ENOMEM
				    : input_note(input, input->used++, "error: %s", pt_errstr(pt_errcode(status)));
}

void pt_packets_fini(struct pt_packets *packets)
{
	drop_decoder(packets);
	buf_fini(&packets->payload);
}

#endif
