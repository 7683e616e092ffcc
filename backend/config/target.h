/* What the words of a target name: processes as /proc shows them, or a cgroup. */
#pragma once

#include "backend/capture/processes.h"
#include "config.h"

/* A thread's process, or -errno. */
int process_of_thread(pid_t tid);
/* A descriptor of the cgroup's folder, or -errno. */
int cgroup_open(const char *path, struct error *err);

/* A descriptor of the pid namespace to which a `comm` target is confined. Negative if there is none, or it has gone. */
int target_open_namespace(const struct target *target);
/* Whether the process lives, is in that namespace, and has the name of a `comm` target. */
bool target_names_process(const struct target *target, int namespace, pid_t pid, const struct process_stat *stat);
