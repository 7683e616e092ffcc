/* What an instance has been told to do. A write edits a copy, which is then applied whole or dropped. */
#pragma once

#include "events.h"

#include <sys/types.h>

#define MAX_TARGETS 1024
#define MAX_RING_BYTES (2 * GIB)
#define MAX_MARK_BYTES 1024
#define MARKS_BYTES 8192
#define DEFAULT_DWARF_BYTES 8192

/* One event in an instance's list, with the CPUs that it applies to. */
struct entry {
	struct event *event;
	uint64_t uid;   /* identifies the entry, so that its totals survive when its events are reopened */
	uint64_t group; /* shared by the members of a {group}; 0 outside one */
	bool sampled;   /* by the `sample` command */
	bool shared;    /* given for all CPUs, not for one */
	struct cpuset cpus;
	struct cpuset lacking; /* the CPUs whose kind of core, the kernel said, lacks this event */
};

enum target_kind { TARGET_ALL, TARGET_PID, TARGET_TID, TARGET_CGROUP, TARGET_TREE, TARGET_COMM };

struct target {
	enum target_kind kind;
	uint64_t serial; /* new with each change */
	size_t count;
	pid_t ids[MAX_TARGETS];
	char name[1024]; /* a cgroup's path, or a process's name */
	pid_t init;      /* for a name from a pid namespace below ours, that namespace's first process; otherwise 0 */
};

enum levels { LEVELS_ALLOWED, LEVELS_USER, LEVELS_KERNEL, LEVELS_BOTH };

/*
 * Settings that can change only by reopening the events, as the target and the filters also do. The struct is compared
 * with memcmp.
 */
struct fixed_settings {
	struct cpuset cpus;
	uint64_t ring_bytes, aux_bytes; /* 0 for a default that fits */
	uint64_t branches;              /* PERF_SAMPLE_BRANCH_* */
	uint32_t stack, stack_bytes;
	uint32_t inherit, onexec;
	uint32_t overwrite;
	uint32_t any_cpu; /* set by `cpus any`; the set `cpus` is then full */
};

struct filter {
	struct event *event;
	char *text;
	char *kernel_text;
};

enum trigger_action { TRIGGER_OFF, TRIGGER_STOP, TRIGGER_SNAPSHOT };

struct trigger {
	enum trigger_action action;
	struct event *event;
	struct event *return_event; /* with `longer`; `event` is then the function's entry */
	uint64_t count, longer_ns;
	uint64_t serial;       /* new with each arming */
	struct cpuset lacking; /* as for an entry */
};

#define SPOOL_NAME_BYTES 200

struct spool_settings {
	char name[SPOOL_NAME_BYTES]; /* empty for none */
	uint64_t size_bytes, keep;   /* 0 for no limit */
	uint64_t zstd;
};

struct config {
	VEC(struct entry) entries;
	struct cpuset stopped;
	struct target target;
	struct fixed_settings fixed;
	VEC(struct filter) filters;
	uint32_t levels;        /* enum levels */
	uint64_t backlog_bytes; /* 0 for a default that fits */
	uint64_t interval_ns, window_ns;
	struct spool_settings spool;
	struct trigger trigger;
};

/*
 * The configuration that a write to `control` is building. The other fields record one-time actions that its commands
 * asked for, such as resetting or flushing some CPUs.
 */
struct change {
	struct config config;
	struct cpuset renewed, reset, flushed;
	bool cleared, halted;
	char marks[MARKS_BYTES]; /* the texts of `mark`, each ended by a NUL */
	size_t marks_size;
	size_t resolved; /* how many events its commands have looked up */
};

typedef int (*change_editor)(struct change *change, void *context, struct error *err);

enum run_state { STATE_IDLE, STATE_RUNNING, STATE_STOPPED, STATE_OFFLINE };

extern const char *const run_state_names[];

void config_init(struct config *config);
/* Returns 0 or -ENOMEM. The copy needs config_fini in either case. */
int config_copy(struct config *copy, const struct config *config);
void config_fini(struct config *config);
uint64_t config_serial(void);

/* Each of these edits the lists of the CPUs in `cpus`, or with NULL of all. */
int change_set_events(struct change *change, const struct cpuset *cpus, const event_list *events, bool sampled,
		      struct error *err);
int change_add_events(struct change *change, const struct cpuset *cpus, const event_list *events, struct error *err);
int change_remove_events(struct change *change, const struct cpuset *cpus, const word_list *names, struct error *err);
void change_clear(struct change *change);

/* The term with which `time` has an event sampled, wherever it stands in the list. */
#define EVERY_HIT "/period=1/"

/* Appends the entry and return events for one argument of `time`. timing_probes accepts only a function. */
int timing_events(const struct config *config, const char *name, event_list *events, struct error *err);
int timing_probes(const struct config *config, const char *name, event_list *events, struct error *err);
/* Whether it samples the return of a function or system call. */
bool config_times_calls(const struct config *config);
/* Releases its events, and turns it off. */
void trigger_clear(struct trigger *trigger);

/* The event in the list that has this name or text, or NULL. */
struct event *config_find_event(const struct config *config, const char *name);
/* An empty text removes the event's filter. */
int config_set_filter(struct config *config, struct event *event, const char *text, struct error *err);
const struct filter *config_filter_of(const struct config *config, const struct event *event);
bool config_filters_equal(const struct config *a, const struct config *b);
/* Whether they need the same events open, whichever of them are running. */
bool config_same_events(const struct config *a, const struct config *b);
/* Sets the target. Its serial changes if it differs from the old one, or is to be looked up again. */
void config_set_target(struct config *config, const struct target *target);

/* The CPUs, among `known`, that have events. */
void config_active_cpus(const struct config *config, const struct cpuset *known, struct cpuset *active);
bool entry_is_sampled(const struct entry *entry);
bool target_is_tasks(const struct target *target);
/* Whether its processes must be searched for: those of a tree, or of a name. */
bool target_is_looked_up(const struct target *target);
#define NO_WRITER (-1)
#define TARGET_USAGE "target all|pid N[,N]|tid N[,N]|tree N[,N]|comm NAME|cgroup PATH|self"

/*
 * Parses the arguments of `target`. `writer` is the thread that wrote the command, or 0 if it is outside our pid
 * namespace. `self` refers to it, and ids are read in its pid namespace.
 */
int target_parse(char *text, pid_t writer, struct target *target, struct error *err);
int spool_settings_parse(char *text, struct spool_settings *settings, struct error *err);
/* As the control language spells it. */
void target_print(const struct target *target, struct buf *out);
/* Commands that recreate the configuration, or with a CPU's number that CPU's part of it. */
void config_print(const struct config *config, int cpu, struct buf *out);

/* The words of the settings, each list ended by NULL. */
extern const char *const stack_names[], *const levels_names[], *const mode_names[];
extern const char *const switch_names[], *const trigger_names[], *const branch_names[];
extern const uint64_t branch_bits[];
