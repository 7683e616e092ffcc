/*
 * What one thread was doing, as slices of timeline.json: when it ran, and within and between those times its stacks.
 * Neighbouring samples share the slices of the frames that they have in common, which makes a flame chart.
 */
#pragma once

#include "backend/summary/chart.h"

struct drawn_frame {
	char *name;
	uint64_t began_ns; /* 0 in a wait whose switch has not come yet */
};

/* Set `track`, and zero the rest. */
struct activity {
	struct track *track;
	VEC(struct drawn_frame) frames; /* outermost first */
	bool waiting;                   /* the frames are those of a wait */
	uint64_t until_ns;              /* when they end, unless a sample comes by `patience_ns` */
	uint64_t patience_ns;
	uint64_t running_since_ns; /* or 0 */
	int cpu;
};

/* A stack is `count` names, outermost first, each with its NUL. The sample stands for the next `width_ns`. */
void activity_sample(struct chart *chart, struct activity *activity, const char *names, size_t count, uint64_t time_ns,
		     uint64_t width_ns);
/* The stack with which the thread is about to leave its CPU, until `until_ns`. */
void activity_wait(struct chart *chart, struct activity *activity, const char *names, size_t count, uint64_t time_ns,
		   uint64_t until_ns);
/* The time need not be a selected one: slices are cut to the selection. */
void activity_switch(struct chart *chart, struct activity *activity, const struct stamp *stamp, bool out);
/* Ends the frames at that time, if they last so long. */
void activity_end(struct chart *chart, struct activity *activity, uint64_t time_ns);
void activity_fini(struct activity *activity);
