/* Threads and address spaces at one moment, kept up by applying sideband records in time order. Not locked. */
#pragma once

#include "backend/base/map.h"
#include "backend/capture/space.h"

#define REMEMBERED_EXITS 1024

struct process {
	struct space *space;
	size_t threads;
	uint64_t born_ns; /* of its fork or its last exec, or 0 if neither was recorded */
};

struct thread {
	uint32_t pid, tid;
	bool exited;
	char comm[COMM_BYTES + 1];
	uint64_t named_ns; /* when it got that name */
};

/* All zeros is an empty one. The kernel is the process NO_PID. */
struct tasks {
	struct map threads, processes;
	/* A thread still runs a little after its EXIT record, so it is forgotten only later. */
	uint32_t exits[REMEMBERED_EXITS];
	size_t exit_count;
	/* Code that the kernel made, such as BPF programs. `path` is the symbol, and `flags` its KSYMBOL type. */
	struct space *kernel_code;
	uint64_t kernel_changed_ns; /* of the last record that made, freed or patched kernel code */
	uint64_t versions;
	uint64_t sample_ns;    /* the time of the sample that is being named, or 0 */
	uint64_t replacements; /* how often a thread's name or some code has given way to another */
	bool loads_data;       /* from /proc, also take the mappings of files that are not executable */
	bool failed;           /* an allocation failed, so something is missing */
};

/* Applies one record. It may be malformed, but must be as long as its header says. Only sideband changes anything. */
void tasks_apply(struct tasks *tasks, const uint8_t *record, uint64_t time_ns);
/* Applies live records, which carry their own times. */
void tasks_replay(struct tasks *tasks, const struct buf *records);
void tasks_fini(struct tasks *tasks);

const struct thread *tasks_thread(const struct tasks *tasks, uint32_t tid);
const struct space *tasks_space(const struct tasks *tasks, uint32_t pid);

/* As a stamp's time, this gives each name and mapping the time at which it began. */
#define OWN_TIMES UINT64_MAX

/* Adds the records that take a reader from `known`, which may be NULL, to `tasks`, with `stamp`'s time and id. */
void tasks_describe(const struct tasks *tasks, const struct tasks *known, const struct live_trailer *stamp,
		    struct buf *out);

/*
 * These read from /proc the threads and mappings that existed before recording began. A pid that is gone adds nothing.
 */
void tasks_load_process(struct tasks *tasks, uint32_t pid);
void tasks_load_all(struct tasks *tasks);
void tasks_load_kernel(struct tasks *tasks);
/* Gives the records that map this machine's vDSO its build id. They must be whole. */
void records_identify_vdso(struct buf *records);

/* Where the kernel's code begins, and the symbol that kallsyms has there. */
struct kernel_text {
	const char *symbol;
	uint64_t address;
};

/* Adds the mappings of the kernel and its modules. `modules` is the text of /proc/modules, or NULL, and is modified. */
void tasks_map_kernel(struct tasks *tasks, struct kernel_text text, char *modules);
