/* The threads of a roster, and what they are doing. */
#include "backend/config/roster.h"

#include "files.h"

#include <fcntl.h>
#include <unistd.h>

/* More processor time than a clone takes. */
#define CLONE_US 500
#define PATIENCE_NS (250 * NS_PER_MS)

int roster_threads(const struct roster *roster, tid_list *tids, const struct meanwhile *meanwhile)
{
	int result = 0;

	tids->count = 0;
	for (size_t i = 0; i < roster->ids.count && !result; i++) {
		pid_t id = roster->ids.items[i];
		SCOPED_NAMES(names);

		if (roster->threads ? !vec_push(tids, id) : dir_list(AT_FDCWD, &names, "/proc/%d/task", id) == -ENOMEM)
			return -ENOMEM;
		vec_each(name, &names)
			if (!vec_push(tids, (pid_t)strtol(*name, NULL, 10)))
				return -ENOMEM;
		result = meanwhile_run(meanwhile);
	}
	return result;
}

/* The processor time of a thread that is running or waiting to, or blocked as on a kernel mutex. Otherwise -1. */
static int64_t time_if_busy(pid_t tid)
{
	char line[128], *name_end;
	int64_t run_ns = -1;

	if (tid != gettid() && !file_line(AT_FDCWD, line, sizeof(line), "/proc/%d/task/%d/stat", tid, tid) &&
	    (name_end = strrchr(line, ')')) && (has_prefix(name_end, ") R") || has_prefix(name_end, ") D")))
		file_number(AT_FDCWD, 10, &run_ns, "/proc/%d/schedstat", tid);
	return run_ns;
}

/* 1 if a clone() that was under way at the first call for this thread could still be running, 0 if not, or -ENOMEM. */
static int may_be_cloning(struct map *first_seen, pid_t tid)
{
	const struct map_slot *first = map_find(first_seen, (uint64_t)tid);
	int64_t run_ns = time_if_busy(tid);

	if (run_ns >= 0 && !first && !map_set_number(first_seen, (uint64_t)tid, (uint64_t)run_ns))
		return -ENOMEM;
	return run_ns >= 0 && (!first || (uint64_t)run_ns - first->number < CLONE_US * NS_PER_MS / 1000);
}

int roster_await_clones(const struct roster *roster, const struct meanwhile *meanwhile)
{
	uint64_t deadline = now_ns() + PATIENCE_NS;
	struct map first_seen = { 0 };
	tid_list tids = { 0 };
	int result = roster_threads(roster, &tids, meanwhile);

	/* Clones in children that the roster has not seen are covered by the first sleep alone. */
	do {
		size_t busy = 0;

		usleep(CLONE_US);
		for (size_t i = 0; i < tids.count && !result; i++) {
			int cloning = may_be_cloning(&first_seen, tids.items[i]);

			if (cloning > 0)
				tids.items[busy++] = tids.items[i];
			result = cloning < 0 ? cloning : meanwhile_run(meanwhile);
		}
		tids.count = busy;
	} while (tids.count && !result && now_ns() < deadline);
	map_fini(&first_seen);
	vec_fini(&tids);
	return result;
}
