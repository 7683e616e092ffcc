/* One CPU's Intel PT trace, packet by packet. */
#pragma once

#include "backend/decode/input.h"

struct pt_packet_decoder;

/* The state of one reader. Zero it to begin. */
struct pt_packets {
	/* The last packet. A run of padding counts as one. */
	uint64_t offset;
	const char *name;
	struct buf payload; /* as text */
	/* The remaining fields are private to pt_packets.c. */
	struct pt_packet_decoder *decoder;
	uint64_t last_ip;
	bool synced;
};

/* Reads the next packet into `packets`. Returns an enum step, or -errno. */
int pt_packets_next(struct pt_packets *packets, struct input *input);
void pt_packets_fini(struct pt_packets *packets);
