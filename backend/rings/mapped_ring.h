/*
 * A mapped ring on one CPU, and our account of it.
 *
 * A dummy event on the daemon's own thread owns the ring, and the real events are redirected into it. So the ring
 * outlives them, needs no privilege, and never hangs up when a target exits or the CPU goes offline. A tracer must
 * own its ring; there the dummy is the one redirected, and serves only to poll.
 */
#pragma once

#include "backend/base/map.h"
#include "backend/rings/history.h"
#include "backend/rings/ring.h"
#include "backend/rings/tracing.h"
#include "backend/tracers/tracer.h"

#define MAX_CUTS 64

enum ring_kind {
	RING_SAMPLES,
	RING_TRACE,
	RING_SIDEBAND,
	RING_SIGNAL, /* overwritten and never drained: it exists to wake us */
	RING_KINDS,
};

struct ring_shape {
	enum ring_kind kind;
	int cpu;
	uint64_t data_bytes, aux_bytes;
	bool monotonic; /* else times are on perf's own clock */
	bool overwrite; /* the AUX ring */
};

/* It has no lock of its own. Its drain's lock guards it, or for sideband the recorder's. */
struct mapped_ring {
	int refs;
	struct ring_shape shape;
	int fd;
	struct perf_event_mmap_page *page;
	struct ring data, aux;
	uint64_t aux_tail; /* where aux.tail points, if the kernel is told of whole pages only */
	struct map ids;    /* from the kernel's id to the capture's */
	/* The kernel reports each drop twice, in LOST records and through read(). These keep it from counting twice. */
	uint64_t lost_by_records, lost_by_reads, lost_counted, lost_streamed;
	/*
	 * The flags of AUX records are counted up to this position, which may be ahead of the tail. A signal ring has
	 * no tail, and a trigger on a slow call has read it up to here.
	 */
	uint64_t noted;
	/* The rest is for a tracer. */
	const struct tracer *tracer;
	const int *fds;
	size_t fd_count;
	struct tracing tracing;
	struct history_holes holes; /* of an overwriting ring */
	bool owes_truncation;       /* readers still need a record from us that reports a hole in the trace */
	/* AUX heads that were seen and not yet reached; the trace can be split there without cutting a packet. */
	uint64_t cuts[MAX_CUTS];
	size_t cut_count;
};

struct mapped_ring *mapped_ring_new(const struct ring_shape *shape);
struct mapped_ring *mapped_ring_get(struct mapped_ring *ring);
void mapped_ring_put(struct mapped_ring *ring);
bool mapped_ring_has_shape(const struct mapped_ring *ring, const struct ring_shape *shape);
/* The locked memory that a ring of this shape takes, and that all rings now hold. */
uint64_t mapped_ring_bytes(const struct ring_shape *shape);
uint64_t mapped_rings_locked_bytes(void);
uint64_t mapped_rings_descriptors(void);

/* Redirects an event's records to this ring. The first call maps it. -EPERM means that locked memory ran out. */
int mapped_ring_connect(struct mapped_ring *ring, int event_fd);
void mapped_ring_unmap(struct mapped_ring *ring);
/* Enables or disables the tracer, with one ioctl on each of its descriptors. */
void mapped_ring_switch_tracer(const struct mapped_ring *ring, bool on);
/* How long the tracer's events have been enabled and not running. It grows when a driver refuses to start one. */
uint64_t mapped_ring_refused_ns(const struct mapped_ring *ring);
