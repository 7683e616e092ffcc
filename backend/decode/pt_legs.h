/*
 * What the next few TNT bits lead to, remembered for each place where that has been asked. A *leg* is the way from one
 * *station* to the next: through as many blocks as LEG_BITS bits allow, up to the first transfer. Taking it costs one
 * load, however many blocks it has. Addresses are relative to their mapping, so all processes share the legs.
 */
#pragma once

#include "backend/decode/batch.h"
#include "backend/decode/pt_graph.h"

/* More would make for fewer legs, but they would miss the CPU's caches more often. */
#define LEG_BITS 3
#define RECENT_STATION_BITS 13
/* In place of a station: the one that the matching call left on the stack. */
#define STATION_OF_CALLER UINT32_MAX

/*
 * A station has one for each *way*: a value of the next LEG_BITS bits, of which the first is the highest. It is all
 * zeros until pt_legs_plan has filled it in.
 */
struct signpost {
	uint32_t next;     /* the station at the leg's end, or 0 if that has to be looked up */
	uint32_t bits : 8; /* how many it takes, counting that of a compressed return */
	uint32_t leg : 24;
};

_Static_assert(sizeof(struct signpost) == sizeof(uint64_t), "pt_sprint.c counts them as words");

/* A block at which a leg begins or ends. */
struct station {
	const struct callee *callee;
	uint32_t offset; /* from its mapping's origin */
	uint32_t function, block;
	bool enters;                 /* as in struct move */
	bool may_be_cold, has_frame; /* see cold_parts.h. Few are asked about, so the second is false until then */
	struct signpost posts[1 << LEG_BITS];
};

struct leg {
	int32_t site;  /* from the next station to the address that the move gives */
	uint32_t back; /* the station that its call returns to */
	uint8_t instructions;
	uint8_t kind;     /* an enum move_kind */
	bool moves;       /* it ends with a transfer that may change the function */
	int8_t depth;     /* what it adds to the CPU's stack of calls: 1, 0 or -1 */
	bool accepts_tip; /* it ends with an indirect branch or a return */
	bool may_go_cold; /* it ends with an indirect jump, in a function that may have a cold part with no name */
	/* These are for a leg whose end has to be looked up. */
	int32_t distance;  /* from its start to its target, or else to its indirect branch */
	uint32_t function; /* inside which its indirect jump makes no move, or 0 */
};

/* Zero it and set `graph` to begin. */
struct pt_legs {
	struct pt_graph *graph;
	/*
	 * Stations and legs in the order in which they were met, which keeps those that run together close. Each is
	 * known by the index of its first word. The first words are zeros, and 0 stands for none.
	 */
	VEC(uint64_t) words;
	VEC(uint32_t) station_of; /* by block */
	struct recent_station {
		uint64_t tag;
		uint32_t station;
	} recent[1 << RECENT_STATION_BITS];
};

static inline struct station *station_at(uint64_t *words, size_t index)
{
	return (struct station *)(words + index);
}

static inline struct leg *leg_at(uint64_t *words, size_t index)
{
	return (struct leg *)(words + index);
}

static inline struct recent_station *pt_legs_recent(struct pt_legs *legs, uint64_t tag)
{
	return &legs->recent[tag * 0x9e3779b97f4a7c15 >> (64 - RECENT_STATION_BITS)];
}

/* The station at `ip` in the running process, or 0 if there is no code. It may move `words`. */
uint32_t pt_legs_station(struct pt_legs *legs, struct flow_batch *batch, uint64_t ip, enum x86_mode mode);
/* The same for a block that is known. */
uint32_t pt_legs_station_of(struct pt_legs *legs, struct flow_batch *batch, uint32_t number, uint64_t ip);
/*
 * Fills in the signpost for that way from the station at `ip`. Returns false if the way needs more than a leg can do.
 * It may move `words`.
 */
bool pt_legs_plan(struct pt_legs *legs, struct flow_batch *batch, uint32_t station, uint64_t ip, unsigned way);
/* The kind of an indirect jump to the station at `ip`, which may be a cold part of the first station's function. */
enum move_kind pt_legs_jump_kind(struct pt_legs *legs, uint32_t from, uint32_t to, uint64_t ip);
/* Whether there are so many that they should be forgotten. */
bool pt_legs_are_full(const struct pt_legs *legs);
/* It can be used again afterwards. */
void pt_legs_forget(struct pt_legs *legs);
