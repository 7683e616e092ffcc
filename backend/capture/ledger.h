/*
 * A ledger makes a copy of a capture tell the same losses as the capture itself. It belongs to a cursor, and compares
 * each lane's gaps with what that cursor has handed out.
 *
 * Lost records and holes in the trace have records of the kernel's, which lie at the right place in the data. The
 * ledger counts those as they pass, and at the end makes up the ones that did not: they were still to be written at a
 * snapshot, had left the backlog, or had no room in it. Every other cause becomes a note (see gap_note.h) as soon as
 * the cursor has come to it.
 *
 * The caller of each function holds the capture's lock.
 */
#pragma once

#include "backend/base/map.h"
#include "backend/capture/capture.h"

/* What a copy has been told about one lane. */
struct account {
	struct lane *lane; /* the cursor's tracks, or the capture, keep it alive */
	uint64_t serial;   /* of the last change to the gaps that was dealt with */
	struct gap_total told[GAP_CAUSES][2];
	uint32_t causes_in_rows; /* a bit for each cause told as a row since the totals were last compared */
	uint64_t records;        /* handed out */
	struct map holes;        /* the offsets at which AUX records told of holes */
	bool owes_echo[2];
};

struct ledger {
	VEC(struct account) accounts;
	uint64_t sideband_noted, sideband_echoed; /* lost records, in notes and in LOST records */
	bool told_of_sideband, owes_sideband_echo;
};

/* 0 or -ENOMEM. */
int ledger_follow(struct ledger *ledger, struct lane *lane);
/* Counts what a segment that is being handed out says. `lane` is NULL for sideband. */
void ledger_see(struct ledger *ledger, const struct lane *lane, const struct segment *segment);
/* Adds notes for the gaps that were listed before the segment numbered `seq` was published. */
void ledger_tell(struct ledger *ledger, uint64_t seq, struct buf *out);
/*
 * Adds the records that a copy which ends after `end_seq` still lacks. With `owed_all`, the records that were
 * overwritten before it could read them count as lost.
 */
void ledger_close(struct ledger *ledger, uint64_t end_seq, bool owed_all, struct buf *out);
/* The lane's totals are about to be zeroed. What the copy has yet to be told stays owed. */
void ledger_rebase(struct ledger *ledger, const struct lane *lane);
/* Forgets what was told, for a reader that begins a new copy from the start. */
void ledger_restart(struct ledger *ledger);
void ledger_fini(struct ledger *ledger);
