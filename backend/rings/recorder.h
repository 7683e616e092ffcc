/*
 * A recorder copies what the kernel's rings hold into a capture, which we call draining them. It is built for one
 * configuration, from rings and lanes that may outlive it.
 */
#pragma once

#include "backend/capture/capture.h"
#include "backend/rings/mapped_ring.h"
#include "loop.h"

/* One CPU's part of a recorder: its rings, and the lane that they are copied to. */
struct drain;
struct recorder;

struct recorder *recorder_new(struct capture *capture, int64_t clock_offset_ns);
/* Adds one CPU, and takes its own references to the lane and the rings. Any ring may be NULL. */
struct drain *recorder_add(struct recorder *recorder, int cpu, struct lane *lane, struct mapped_ring *samples,
			   struct mapped_ring *trace, struct mapped_ring *sideband);
void recorder_free(struct recorder *recorder);
/* Between start and stop, the threads of loop.h drain the rings. */
void recorder_start(struct recorder *recorder);
void recorder_stop(struct recorder *recorder);
bool recorder_is_started(const struct recorder *recorder);
/*
 * Makes sure that a tick follows a drain that the timer did not start. Without ticks, a later reader could not sort the
 * records in bounded memory.
 */
void recorder_expect_data(struct recorder *recorder);
void recorder_drain_sideband(struct recorder *recorder);

enum drain_mode {
	DRAIN_AS_ROOM_ALLOWS,
	DRAIN_TO_EMPTY, /* the events are off: use the overflow, and count what even that cannot take as lost */
};

struct recorder *drain_recorder(const struct drain *drain);
/* Copies what the CPU's rings hold now to its lane, on the calling thread. */
void drain_run(struct drain *drain, enum drain_mode mode);
/* Writes into the samples that the event with this id, which is on `cpus` CPUs, has started or is about to stop. */
void drain_note_switched(struct drain *drain, uint64_t id, bool on, uint64_t cpus);
/* Counts drops that read() reported on events that write to this ring. */
void drain_note_lost(struct drain *drain, struct mapped_ring *ring, uint64_t lost);
/* How much is still in the rings because that backlog has no room for it. */
uint64_t drain_left_behind(struct drain *drain, enum backlog_kind kind);
/* Copies the rings' sizes, heads and tails to the lane's statistics. */
void drain_publish_positions(struct drain *drain);
