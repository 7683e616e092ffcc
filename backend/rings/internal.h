/*
 * What the files of rings/ share, and no other folder sees. Locks are taken in the order: loop, drain, sideband,
 * capture.
 */
#pragma once

#include "backend/capture/producer.h"
#include "backend/rings/recorder.h"

struct ring_watch {
	struct watch watch;
	struct drain *drain;
};

/* One CPU's rings and its lane. Any of the rings may be missing, and with only sideband the lane too. */
struct drain {
	pthread_mutex_t lock;
	struct recorder *recorder;
	int cpu;
	struct lane *lane;
	struct mapped_ring *samples, *trace, *sideband;
	struct ring_watch on_samples, on_trace, on_sideband, timer;
	struct job resume, grow;
	uint64_t horizon_ns; /* atomic: when the last timed drain began */
	uint64_t own_samples, other_samples;
	bool muted;
};

struct recorder {
	struct capture *capture;
	int64_t clock_offset_ns;
	uint32_t own_pid;
	VEC(struct drain *) drains;
	pthread_mutex_t sideband_lock;
	struct watch ticker;
	struct waiter sleeper;
	struct job rouse;
	pthread_mutex_t starting; /* keeps `rouse` from running while the watches are being added */
	bool asleep;              /* atomic: no tick is due */
	bool started;
};

/* The caller of each function below holds the drain's lock. */

/* Gives a copied record the capture's id and clock, and returns its time. */
uint64_t record_adopt(const struct recorder *recorder, struct mapped_ring *ring, uint8_t *record);
/* Counts the dropped records that have not been counted yet, as a gap `ahead` bytes past the lane's end. */
void mapped_ring_settle_lost(struct mapped_ring *ring, struct lane *lane, int64_t ahead, uint64_t time_ns);

struct live_trailer drain_trailer(const struct drain *drain);
void aux_note_record(struct drain *drain, const struct aux_record *record, uint64_t time_ns);
/* How far past the lane's end a position of the AUX ring will be in the stream. */
int64_t aux_bytes_ahead(const struct mapped_ring *ring, uint64_t position);
/* What a PT decoder needs to complete the 56-bit times in the trace. perf crashes on 0. */
uint64_t hardware_clock(void);
bool aux_is_full(const struct mapped_ring *ring, uint64_t head);
void aux_drain(struct drain *drain, uint64_t head, bool records_blocked, enum drain_mode mode);
/* Counts the flags of the AUX records that still wait in the ring. */
void drain_note_waiting(struct drain *drain, struct mapped_ring *ring);
