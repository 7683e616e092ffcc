/*
 * The inside of the tuned decoder. pt_fast_packets.c reads a packet and makes it the goal. pt_fast_blocks.c then
 * follows the code until the goal is reached. It never runs ahead of the packets, because an interrupt may have come at
 * any instruction. pt_ahead.c and pt_sprint.c do the same two jobs in bulk, for the common cases only. pt_fast.c
 * chooses which of them takes the next step.
 */
#pragma once

#include "backend/decode/input_state.h"
#include "backend/decode/pt_ahead.h"
#include "backend/decode/pt_atlas.h"
#include "backend/decode/pt_clock.h"
#include "backend/decode/pt_fast.h"

/* TNT bits are kept at the top of a word, the oldest first, with a 1 after the last. */
#define NO_BITS ((uint64_t)1 << 63)
/* A loop of direct jumps consumes no trace, so following it would never end. Real code stays far below this. */
#define MAX_BLOCKS_PER_PACKET 16384
/* A result of a step, beside enum step: the batch has to be handed over before anything else is done. */
#define STEP_FLUSH STEP_ROW

enum place {
	PLACE_UNSYNCED, /* only a PSB can tell where we are */
	PLACE_OFF,      /* tracing is off */
	PLACE_LOST,     /* the next packet with an address tells where we are */
	PLACE_KNOWN,
};

enum goal {
	GOAL_NONE,
	GOAL_TIP,       /* the next indirect branch leads to `goal_ip` */
	GOAL_DISABLE,   /* tracing stops on the way to `goal_ip`, which may be 0 */
	GOAL_INTERRUPT, /* the code ran up to `goal_ip`, and the next TIP or TIP.PGD says where it went */
	GOAL_PASS,      /* the code ran up to `goal_ip`, and goes on */
	GOAL_PSB,       /* the same, and decoding can start afresh there */
};

/* What reading a TNT, a TIP or a timing packet changes. */
struct packet_state {
	struct pt_clock clock;
	uint64_t last_ip;
	uint64_t tsc, time_ns; /* at the last packet that was about the flow */
};

/* A branch that has been taken, but not yet reported. */
struct departure {
	uint64_t from;
	uint32_t function;
	uint8_t kind;
	bool pending;
	bool optional; /* it matters only if it leaves its function */
};

struct pt_fast {
	struct input *input;
	bool cyc_may_hide_overflow, tip_may_precede_abort; /* the errata SKD007 and BDM64 */
	struct flow_batch *batch;

	/* What the packets have said. */
	struct packet_state packets;
	uint64_t psb_offset, header_ip;
	uint64_t bits, goal_ip;
	enum goal goal;
	enum x86_mode next_mode;
	uint8_t item_bytes; /* of each BIP packet, inside a block of them */
	bool in_header, header_has_ip;
	bool fup_is_status; /* the next FUP only says where something happened */
	bool aborted;       /* a transaction aborted, so the next interrupt goes to its handler */
	bool interrupted;   /* GOAL_INTERRUPT was reached */
	bool awaits_tip;    /* the CPU held an indirect branch's TIP back, and sent later TNT bits first */
	bool overflowed;    /* and that has yet to be reported */

	/* Where the code is. */
	enum place place;
	enum x86_mode mode;
	uint64_t ip, time_ns;
	uint32_t block;        /* at `ip`, or 0 if it has not been looked up */
	uint64_t instructions; /* since the last transfer */
	uint64_t last_ran;     /* the address of the last of those, if no branch was reported there */
	unsigned blocks_run;   /* since the last packet about the flow */
	struct departure departure;
	bool begun;        /* the transfer that begins this run of trace has been given */
	bool may_switch;   /* the kernel may have run, so sideband records are due */
	bool lacks_code;   /* that was reported, and nothing has been decoded since */
	const char *error; /* yet to be reported */
	uint64_t space_key;
	struct pt_returns returns;
	struct pt_ahead ahead;

	struct pt_atlas *atlas;
	struct pt_bookmarks bookmarks;
	struct pt_graph *graph; /* these two are the atlas's */
	struct pt_legs *legs;
};

/* Reads one packet. Returns false if its bytes have not all come. */
bool pt_fast_read_packet(struct pt_fast *fast);
/* Gives the address of the FUP, if the next packets say that a transaction aborted. Otherwise returns 0. */
uint64_t pt_fast_peek_abort(const struct pt_fast *fast);
/*
 * Goes on through a few hundred bytes of trace, from a known block with no goal but TNT bits. Returns false if it met
 * something that needs the careful steps.
 */
bool pt_sprint(struct pt_fast *fast);

/* Each of these two gives an enum step or -errno. The first reports a pending departure. */
int pt_fast_arrive(struct pt_fast *fast);
int pt_fast_approach_goal(struct pt_fast *fast);
/* Decoding starts or resumes at `ip`. */
void pt_fast_begin(struct pt_fast *fast, uint64_t ip);
/* Accounts for the instructions that ran, and forgets where the code is. */
void pt_fast_stop(struct pt_fast *fast, enum place place);
/* Gives up until the next PSB. */
void pt_fast_fail(struct pt_fast *fast, const char *error);
/* Takes the branch that follows GOAL_INTERRUPT. */
void pt_fast_interrupt(struct pt_fast *fast, uint64_t to, bool disables);
/* Brings `packets.time_ns` up to the clock. */
void pt_fast_read_clock(struct pt_fast *fast);

/* Call it whenever the process or its mappings may have changed. */
static inline void pt_fast_follow_space(struct pt_fast *fast)
{
	if (fast->space_key != fast->input->names.space_key)
		fast->block = 0;
	fast->space_key = fast->input->names.space_key;
}

/* The bytes of address in a TIP or FUP with this header, or -1 if the header is invalid. */
static inline int pt_ip_bytes(uint8_t header)
{
	static const int8_t sizes[8] = { 0, 2, 4, 6, 6, -1, 8, -1 };

	return sizes[header >> 5];
}

/* Such a packet holds the low bytes of an address. The rest repeat the last address, or extend the sign. */
static inline uint64_t pt_expand_ip(uint8_t header, uint64_t payload, uint64_t last_ip)
{
	static const uint64_t masks[8] = { 0, 0xffff, 0xffffffff, 0, 0xffffffffffff, 0, UINT64_MAX, 0 };
	uint64_t mask = masks[header >> 5];

	return header >> 5 == 3 ? (uint64_t)((int64_t)(payload << 16) >> 16) : (payload & mask) | (last_ip & ~mask);
}

/* `payload` has a 1 above its bits. */
static inline uint64_t pt_tnt_bits(uint64_t payload)
{
	return (payload << 1 | 1) << __builtin_clzll(payload);
}

/* Whether sideband records have to be applied before the code can be followed at that time. */
static inline bool pt_records_due(const struct pt_fast *fast, uint64_t time_ns)
{
	return (time_ns == NO_TIME ? UINT64_MAX - 1 : time_ns) >= fast->input->next_record_ns;
}

/* In the kernel, after a packet that makes records due, single steps stop in time for them. */
static inline bool pt_may_run_ahead(const struct pt_fast *fast)
{
	return (int64_t)fast->ip >= 0 || !pt_records_due(fast, fast->packets.time_ns);
}
