/* The packets of Intel PT, as the tuned decoder reads them. The layouts are in volume 3 of Intel's manual. */
#include "backend/decode/pt_fast_state.h"

#ifdef WITH_LIBIPT

#include "backend/decode/pt_sync.h"

#define MAX_CYC_BYTES 9
#define BAD_PACKET (-1)

enum { TIP_PGD = 0x01, TIP = 0x0d, TIP_PGE = 0x11, FUP = 0x1d, IP_PACKET_MASK = 0x1f };
enum { PAD = 0x00, EXTENDED = 0x02, TSC = 0x19, MTC = 0x59, MODE = 0x99 };
/* The second bytes of extended packets. Those that may be followed by a FUP then have HAS_FUP set. */
enum {
	CBR = 0x03,
	PTW_4 = 0x12,
	CFE = 0x13,
	PWRE = 0x22,
	PSBEND = 0x23,
	PTW_8 = 0x32,
	BEP = 0x33,
	PIP = 0x43,
	EVD = 0x53,
	EXSTOP = 0x62,
	BBP = 0x63,
	TMA = 0x73,
	PSB = 0x82,
	STOP = 0x83,
	PWRX = 0xa2,
	LONG_TNT = 0xa3,
	MWAIT = 0xc2,
	MNT = 0xc3,
	VMCS = 0xc8,
	OVF = 0xf3,
	HAS_FUP = 0x80,
};

static uint64_t payload_of(const uint8_t *bytes, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, bytes, size);
	return value;
}

static int cyc_size(const struct pt_fast *fast, const uint8_t *bytes, size_t left)
{
	size_t size = 1;

	/* An overflow may cut a CYC off after its first byte. */
	if (fast->cyc_may_hide_overflow && bytes[0] & 4 && left > 1 && bytes[1] == EXTENDED) {
		if (left == 2)
			return 3;
		if (bytes[2] == OVF)
			return 1;
	}
	for (bool more = bytes[0] & 4; more; size++)
		more = size < left && size <= MAX_CYC_BYTES && bytes[size] & 1;
	return size > MAX_CYC_BYTES ? BAD_PACKET : (int)size;
}

/* The result is more than `left` if the packet is incomplete. */
static int packet_size(const struct pt_fast *fast, const uint8_t *bytes, size_t left)
{
	static const uint8_t extended[256] = {
		[CBR] = 4,
		[PTW_4] = 6,
		[PTW_4 | HAS_FUP] = 6,
		[PTW_8] = 10,
		[PTW_8 | HAS_FUP] = 10,
		[CFE] = 4,
		[PWRE] = 4,
		[PSBEND] = 2,
		[BEP] = 2,
		[BEP | HAS_FUP] = 2,
		[PIP] = 8,
		[EVD] = 11,
		[EXSTOP] = 2,
		[EXSTOP | HAS_FUP] = 2,
		[BBP] = 3,
		[TMA] = 7,
		[PSB] = PSB_BYTES,
		[STOP] = 2,
		[PWRX] = 7,
		[LONG_TNT] = 8,
		[MWAIT] = 10,
		[MNT] = 11,
		[VMCS] = 7,
		[OVF] = 2,
	};
	uint8_t header = bytes[0], type = header & IP_PACKET_MASK;

	if (header == EXTENDED)
		return left < 2 ? 2 : extended[bytes[1]] ?: BAD_PACKET;
	if (!(header & 1))
		return 1 + ((header & 7) == 4 ? fast->item_bytes : 0);
	if ((header & 3) == 3)
		return cyc_size(fast, bytes, left);
	if (type == TIP || type == TIP_PGE || type == TIP_PGD || type == FUP)
		return pt_ip_bytes(header) < 0 ? BAD_PACKET : 1 + pt_ip_bytes(header);
	return header == TSC ? 8 : header == MTC || header == MODE ? 2 : BAD_PACKET;
}

static void set_goal(struct pt_fast *fast, enum goal goal, uint64_t ip)
{
	if (fast->bits != NO_BITS && goal != GOAL_TIP) {
		pt_fast_fail(fast, "an indirect branch lacks its TIP packet");
		return;
	}
	fast->goal = goal;
	fast->goal_ip = ip;
	fast->awaits_tip = false;
}

static void read_tnt(struct pt_fast *fast, uint64_t payload)
{
	if (!payload || fast->in_header || fast->interrupted || fast->bits != NO_BITS || fast->place == PLACE_OFF) {
		pt_fast_fail(fast, "a TNT packet is out of place");
	} else if (fast->place == PLACE_KNOWN) {
		pt_fast_read_clock(fast);
		fast->bits = pt_tnt_bits(payload);
	}
}

static void read_fup(struct pt_fast *fast, bool has_ip, uint64_t ip)
{
	bool is_status = fast->fup_is_status;

	fast->fup_is_status = false;
	if (fast->interrupted || (!has_ip && fast->place == PLACE_KNOWN && !is_status))
		pt_fast_fail(fast, "a FUP packet is out of place");
	else if (has_ip && fast->place == PLACE_KNOWN)
		set_goal(fast, is_status ? GOAL_PASS : GOAL_INTERRUPT, ip);
	else if (has_ip && fast->place == PLACE_LOST && (is_status || !fast->lacks_code))
		pt_fast_begin(fast, ip);
}

static void read_ip_packet(struct pt_fast *fast, const uint8_t *bytes, size_t size)
{
	uint8_t type = bytes[0] & IP_PACKET_MASK;
	bool has_ip = size > 1;
	uint64_t ip = 0;

	if (has_ip)
		ip = fast->packets.last_ip =
			pt_expand_ip(bytes[0], payload_of(bytes + 1, size - 1), fast->packets.last_ip);
	if (fast->in_header && type == FUP) {
		fast->header_has_ip = has_ip;
		fast->header_ip = ip;
		return;
	}
	pt_fast_read_clock(fast);
	if (type == FUP) {
		read_fup(fast, has_ip, ip);
		return;
	}
	fast->fup_is_status = false;
	if (fast->in_header || (type != TIP_PGD && !has_ip) || (type == TIP && fast->place == PLACE_OFF) ||
	    (type == TIP_PGE && fast->place == PLACE_KNOWN && fast->begun))
		pt_fast_fail(fast, "a TIP packet is out of place");
	/* Some CPUs send an address while tracing is off (errata BDM70 and APL12), so a TIP.PGE overrides one. */
	else if (type == TIP_PGE || (type == TIP && fast->place == PLACE_LOST))
		pt_fast_begin(fast, ip);
	else if (fast->place != PLACE_KNOWN)
		pt_fast_stop(fast, PLACE_OFF);
	else if (fast->interrupted)
		pt_fast_interrupt(fast, ip, type == TIP_PGD);
	else
		set_goal(fast, type == TIP ? GOAL_TIP : GOAL_DISABLE, ip);
}

static void read_mode(struct pt_fast *fast, uint8_t payload)
{
	bool is_exec = payload >> 5 == 0;

	if (payload >> 5 > 1 || (payload & 3) == 3) {
		pt_fast_fail(fast, "unknown packet");
		return;
	}
	if (is_exec)
		fast->next_mode = payload & 3;
	else
		fast->aborted = !fast->in_header && payload & 2;
	fast->fup_is_status = !fast->in_header && (is_exec || !fast->aborted);
}

static void end_header(struct pt_fast *fast)
{
	if (!fast->in_header)
		return;
	fast->in_header = false;
	pt_fast_read_clock(fast);
	if (!fast->header_has_ip) {
		pt_fast_stop(fast, PLACE_OFF);
		fast->time_ns = fast->packets.time_ns;
	} else if (fast->place == PLACE_KNOWN && fast->bits == NO_BITS) {
		set_goal(fast, GOAL_PSB, fast->header_ip);
	} else {
		if (fast->bits != NO_BITS)
			fast->error = "an indirect branch lacks its TIP packet";
		pt_fast_begin(fast, fast->header_ip);
	}
}

static void read_psb(struct pt_fast *fast, const uint8_t *bytes)
{
	if (memcmp(bytes, bytes + 2, PSB_BYTES - 2) != 0) {
		pt_fast_fail(fast, "unknown packet");
		return;
	}
	fast->psb_offset = fast->input->offset + fast->input->used - PSB_BYTES;
	fast->in_header = true;
	fast->header_has_ip = fast->fup_is_status = false;
	fast->packets.last_ip = fast->item_bytes = 0;
	pt_clock_psb(&fast->packets.clock);
}

static void read_overflow(struct pt_fast *fast)
{
	pt_fast_stop(fast, PLACE_LOST);
	pt_clock_overflow(&fast->packets.clock);
	fast->overflowed = true;
	fast->in_header = fast->lacks_code = fast->fup_is_status = false;
	fast->packets.last_ip = fast->item_bytes = 0;
}

/* The events that are instructions: IRET, RSM, a VM entry and UIRET. The FUP of any other is an interrupt's. */
static bool is_instruction_event(uint8_t type)
{
	return type == 2 || type == 4 || type == 7 || type == 13;
}

static void read_extended(struct pt_fast *fast, const uint8_t *bytes)
{
	switch (bytes[1]) {
	case PSB:
		read_psb(fast, bytes);
		break;
	case PSBEND:
		end_header(fast);
		break;
	case LONG_TNT:
		read_tnt(fast, payload_of(bytes + 2, 6));
		break;
	case OVF:
		read_overflow(fast);
		break;
	case CBR:
		pt_clock_cbr(&fast->packets.clock, bytes[2]);
		break;
	case TMA:
		pt_clock_tma(&fast->packets.clock, load_u16(bytes + 2), load_u16(bytes + 5) & 0x1ff);
		break;
	case BBP:
		fast->item_bytes = bytes[2] & 0x80 ? 4 : 8;
		break;
	case BEP:
	case BEP | HAS_FUP:
		fast->item_bytes = 0;
		fast->fup_is_status = bytes[1] & HAS_FUP;
		break;
	case CFE:
		fast->fup_is_status = bytes[2] & HAS_FUP && is_instruction_event(bytes[2] & 0x1f);
		break;
	case PTW_4 | HAS_FUP:
	case PTW_8 | HAS_FUP:
	case EXSTOP | HAS_FUP:
		fast->fup_is_status = true;
		break;
	default:
		break;
	}
}

static void read_cyc(struct pt_fast *fast, const uint8_t *bytes, size_t size)
{
	uint64_t cycles = bytes[0] >> 3;

	for (size_t i = 1; i < size; i++)
		cycles |= (uint64_t)(bytes[i] >> 1) << (7 * i - 2);
	pt_clock_cyc(&fast->packets.clock, cycles);
}

bool pt_fast_read_packet(struct pt_fast *fast)
{
	size_t left = input_left(fast->input);
	const uint8_t *bytes = left ? input_bytes(fast->input) : NULL;
	int size = left ? packet_size(fast, bytes, left) : 0;

	if (size == BAD_PACKET) {
		pt_fast_fail(fast, "unknown opcode");
		return true;
	}
	if (!left || (size_t)size > left)
		return false;
	fast->input->used += (size_t)size;
	if (bytes[0] == EXTENDED)
		read_extended(fast, bytes);
	else if (bytes[0] == TSC)
		pt_clock_tsc(&fast->packets.clock, payload_of(bytes + 1, 7));
	else if (bytes[0] == MTC)
		pt_clock_mtc(&fast->packets.clock, bytes[1]);
	else if (bytes[0] == MODE)
		read_mode(fast, bytes[1]);
	else if ((bytes[0] & 3) == 3)
		read_cyc(fast, bytes, (size_t)size);
	else if (bytes[0] & 1)
		read_ip_packet(fast, bytes, (size_t)size);
	else if (bytes[0] != PAD && size == 1)
		read_tnt(fast, bytes[0] >> 1);
	if (fast->goal || fast->bits != NO_BITS)
		fast->blocks_run = 0;
	return true;
}

uint64_t pt_fast_peek_abort(const struct pt_fast *fast)
{
	const uint8_t *bytes = input_bytes(fast->input);
	size_t left = min_u64(input_left(fast->input), 256);
	bool aborted = false;

	while (left) {
		int size = packet_size(fast, bytes, left);

		if (size == BAD_PACKET || (size_t)size > left)
			break;
		if (aborted && (bytes[0] & IP_PACKET_MASK) == FUP && size > 1)
			return pt_expand_ip(bytes[0], payload_of(bytes + 1, (size_t)size - 1), fast->packets.last_ip);
		if (bytes[0] == MODE && (bytes[1] & 0xe3) == 0x22)
			aborted = true;
		else if (bytes[0] != PAD && bytes[0] != MTC && bytes[0] != TSC && (bytes[0] & 3) != 3)
			break;
		bytes += size;
		left -= (size_t)size;
	}
	return 0;
}

#endif
