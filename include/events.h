/* Event names, resolved to what perf_event_open needs. */
#pragma once

#include "attr.h"
#include "text.h"

#define MAX_EVENTS 4096
#define DEFAULT_SAMPLE_HZ 999
/* The kernel knows Intel's load latency event and its helper by these bits of the config. */
#define INTEL_EVENT_AND_UMASK 0xffff
#define INTEL_MEM_LOADS 0x01cd

enum event_kind {
	EVENT_CORE, /* takes a hardware counter of the CPU, and so may be multiplexed */
	EVENT_SOFTWARE,
	EVENT_TRACEPOINT, /* uprobes too */
	EVENT_BREAKPOINT,
	EVENT_PACKAGE, /* counted once for many CPUs: uncore, RAPL */
	EVENT_OTHER,
	EVENT_TRACER,
};

enum stack_kind { STACK_OFF, STACK_FP, STACK_DWARF, STACK_LBR };

/* Whether the kernel picks the PMU from the CPU that the event is opened on. If so, it cannot be opened with CPU -1. */
bool encoding_needs_cpu(const struct encoding *encoding);

struct tracer;
struct probe;

/* Immutable once resolved, and shared by reference. */
struct event {
	int refs;
	char *text;       /* as written */
	char *name;       /* as shown: the text, or its name= term */
	char *tracepoint; /* SYSTEM/NAME in the kernel's tracefs */
	enum event_kind kind;
	struct perf_event_attr attr; /* everything but the type and config words, which are in `encodings` */
	VEC(struct encoding) encodings;
	/*
	 * names_levels: the name chooses privilege levels, as :u does. most_precise: it has the modifier P. is_level:
	 * sysfs marks it as a snapshot, so its value is a current level and not a running total.
	 */
	bool names_levels, most_precise, is_level;
	bool names_guest; /* G or H was written, so exclude_guest is the user's choice and must stay */
	bool off_cpu;     /* it is `off-cpu`: see attr_is_off_cpu */
	bool optional;    /* the default set's tracer, which is left out if it cannot open */
	/* memory: its samples get a data address, latency and source. names_memory: the term `mem` decided that. */
	bool memory, names_memory;
	struct event *memory_helper; /* mem-loads-aux, on the CPUs where it must be earlier in the group; or NULL */
	enum stack_kind stack;
	double scale;
	char unit[32];
	const struct tracer *tracer;
	struct probe *probe;
};

/* An event that has only a name and cannot be opened, such as one listed in a recording. NULL without memory. */
struct event *event_new(const char *text);
struct event *event_get(struct event *event);
void event_put(struct event *event);
/* Whether it counts separate hits, rather than time or cycles. */
bool event_is_discrete(const struct event *event);

struct listed_event {
	struct event *event;
	int group; /* from 1 within its list; 0 for none */
};

typedef VEC(struct listed_event) event_list;

struct event_word {
	char *text;
	int group;
};

typedef VEC(struct event_word) word_list;

/* Splits a list into names, giving each member of a group the group's modifiers. */
int event_split(const char *text, word_list *words, struct error *err);
/* Like take_word, for an event's name: the function of a probe may have spaces. */
char *event_take_word(char **text);
/* The length of a probe's name up to the end of its function, before any +BYTES, modifier or term. */
size_t event_probe_length(const char *name);
void word_list_fini(word_list *words);
/* Appends the events that a list names. */
int event_list_parse(const char *text, event_list *list, struct error *err);
void event_list_fini(event_list *list);
/*
 * These append a set of events that suits this machine. `counters` is the usual counters. `default` adds a sampled
 * event and the tracer to those. `topdown` is the first level of the top-down method, and fails with -ENODEV on a CPU
 * that has no events for it.
 */
int event_list_counters(event_list *list, struct error *err);
int event_list_default(event_list *list, struct error *err);
int event_list_topdown(event_list *list, struct error *err);
void available_events_show(struct buf *out);

/* The likely reason why this machine has no hardware counters, for use in messages. */
const char *core_pmu_absence(void);
/* NULL if libpfm4 knows this CPU model's events. Otherwise a message that says so, and what to write instead. */
const char *pfm_model_absence(void);
/* Adds a line of the `capabilities` file for each core PMU that libpfm4 detects. */
void pfm_describe_cores(struct buf *out);

/* Removes our own unused uprobes, and those of daemons that were killed. */
void probes_sweep(void);
bool probes_exist(void);
