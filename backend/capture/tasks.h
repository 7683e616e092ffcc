/* Threads and address spaces at one moment, kept up by applying sideband records in time order. Not locked. */
#pragma once

#include "backend/base/map.h"
#include "backend/perfdata/record.h"

#define REMEMBERED_EXITS 1024

/* The file that one MMAP record named. A mapping that is split, or copied by a fork, shares it. */
struct mapped_file {
	int refs;
	uint16_t misc;
	uint32_t protection, flags;
	uint32_t pid; /* of the process that mapped it */
	uint64_t time_ns;
	struct file_identity identity;
	uint64_t key; /* the same wherever path and identity are */
	char path[];
};

struct mapping {
	uint64_t start, end, offset;
	struct mapped_file *file;
};

/* An address space. Parent and child share it after a fork, until either one changes it. */
struct space {
	int refs;
	uint64_t version;             /* new at each change, and unique within its struct tasks */
	VEC(struct mapping) mappings; /* in address order, without overlaps */
};

struct process {
	struct space *space;
	size_t threads;
};

struct thread {
	uint32_t pid, tid;
	bool exited;
	char comm[16];
};

/* All zeros is an empty one. The kernel is the process NO_PID. */
struct tasks {
	struct map threads, processes;
	/* A thread still runs a little after its EXIT record, so it is forgotten only later. */
	uint32_t exits[REMEMBERED_EXITS];
	size_t exit_count;
	uint64_t versions;
	bool loads_data; /* from /proc, also take the mappings of files that are not executable */
	bool failed;     /* an allocation failed, so something is missing */
};

/* Applies one record. It may be malformed, but must be as long as its header says. Only sideband changes anything. */
void tasks_apply(struct tasks *tasks, const uint8_t *record, uint64_t time_ns);
/* Applies live records, which carry their own times. */
void tasks_replay(struct tasks *tasks, const struct buf *records);
void tasks_fini(struct tasks *tasks);

const struct thread *tasks_thread(const struct tasks *tasks, uint32_t tid);
const struct space *tasks_space(const struct tasks *tasks, uint32_t pid);
const struct mapping *space_find(const struct space *space, uint64_t address);

/* Adds the records that take a reader from `known`, which may be NULL, to `tasks`, with `stamp`'s time and id. */
void tasks_describe(const struct tasks *tasks, const struct tasks *known, const struct live_trailer *stamp,
		    struct buf *out);

/*
 * These read from /proc the threads and mappings that existed before recording began. A pid that is gone adds nothing.
 */
void tasks_load_process(struct tasks *tasks, uint32_t pid);
void tasks_load_all(struct tasks *tasks);
void tasks_load_kernel(struct tasks *tasks);

/* Where the kernel's code begins, and the symbol that kallsyms has there. */
struct kernel_text {
	const char *symbol;
	uint64_t address;
};

/* Adds the mappings of the kernel and its modules. `modules` is the text of /proc/modules, or NULL, and is modified. */
void tasks_map_kernel(struct tasks *tasks, struct kernel_text text, char *modules);
