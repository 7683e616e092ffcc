/*
 * A mapped ring on one CPU, and our books on it.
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

enum tap_kind {
	TAP_SAMPLES,
	TAP_TRACE,
	TAP_SIDEBAND,
	TAP_SIGNAL, /* overwritten and never drained: it exists to wake us */
	TAP_KINDS,
};

struct tap_shape {
	enum tap_kind kind;
	int cpu;
	uint64_t data_bytes, aux_bytes;
	bool monotonic; /* else times are on perf's own clock */
	bool overwrite; /* the AUX ring */
};

/* Whoever drains it guards it: its struct drain, or for sideband the recorder. */
struct tap {
	int refs;
	struct tap_shape shape;
	int fd;
	struct perf_event_mmap_page *page;
	struct ring data, aux;
	struct map ids; /* from the kernel's id to the capture's */
	/* The kernel tells each drop twice, by LOST records and by read(). */
	uint64_t lost_by_records, lost_by_reads, lost_counted, lost_streamed;
	uint64_t noted; /* flags have been counted up to here, which may be ahead of the tail */
	/* The rest is for a tracer. */
	const struct tracer *tracer;
	const int *fds;
	size_t fd_count;
	struct tracing tracing;
	struct history_holes holes; /* of an overwriting ring */
	bool owes_truncation;       /* readers are to get a record of our own about a hole */
	uint64_t cuts[MAX_CUTS];    /* heads seen and not yet drained to: the places where no packet is cut */
	size_t cut_count;
};

struct tap *tap_new(const struct tap_shape *shape);
struct tap *tap_get(struct tap *tap);
void tap_put(struct tap *tap);
bool tap_has_shape(const struct tap *tap, const struct tap_shape *shape);
/* The locked memory that a tap of this shape takes, and that all taps now hold. */
uint64_t tap_bytes(const struct tap_shape *shape);
uint64_t taps_locked_bytes(void);
uint64_t taps_descriptors(void);

/* Sends an event's records here. The first maps the ring. -EPERM is the limit on locked memory. */
int tap_connect(struct tap *tap, int event_fd);
void tap_unmap(struct tap *tap);
/* Sends one ioctl to each of the tracer's descriptors. */
void tap_switch_tracer(const struct tap *tap, bool on);
/* How long the tracer's events have been enabled and not running. It grows when a driver refuses to start one. */
uint64_t tap_refused_ns(const struct tap *tap);
