#include "backend/config/roster.h"

#include "backend/capture/processes.h"
#include "backend/config/target.h"
#include "files.h"

#include <fcntl.h>
#include <unistd.h>

enum verdict { PASSED_OVER, TAKEN, AS_ITS_PARENT };

struct candidate {
	pid_t pid, parent;
	uint64_t start_tick;
	enum verdict verdict;
};

/* One walk through /proc. It has no list of a process's children, unless the kernel was built with an option. */
struct census {
	VEC(struct candidate) processes;
	struct map index; /* from a pid to its place in `processes` */
};

static bool is_listed(const struct target *target, pid_t pid)
{
	for (size_t i = 0; i < target->count; i++)
		if (target->ids[i] == pid)
			return true;
	return false;
}

static enum verdict first_verdict(const struct target *target, int namespace, pid_t pid,
				  const struct process_stat *stat)
{
	if (is_listed(target, pid))
		return TAKEN;
	/* The daemon's work grows with what it records, so it is observed only by someone who gives its id. */
	if (pid == getpid())
		return PASSED_OVER;
	if (target->kind == TARGET_TREE)
		return AS_ITS_PARENT;
	return target_names_process(target, namespace, pid, stat) ? TAKEN : PASSED_OVER;
}

static enum verdict later_verdict(const struct roster *roster, const struct target *target, bool children, pid_t pid,
				  const struct process_stat *stat)
{
	const struct map_slot *seen = map_find(&roster->seen, (uint64_t)pid);
	bool known = seen && seen->number >> 1 == stat->start_tick;

	if (known && seen->number & 1)
		return TAKEN;
	/* A tree looks again at those it passed over: one whose parent exited during the walk may belong after all. */
	return children && pid != getpid() && (!known || target->kind == TARGET_TREE) ? AS_ITS_PARENT : PASSED_OVER;
}

static int take_census(struct census *census, const struct roster *roster, const struct target *target, bool children,
		       const struct meanwhile *meanwhile)
{
	int namespace SCOPED(fd_close) = target_open_namespace(target);
	SCOPED_NAMES(names);
	int result = dir_list(AT_FDCWD, &names, "/proc") ? -ENOMEM : 0;

	for (size_t i = 0; i < names.count && !result; i++) {
		pid_t pid = (pid_t)strtol(names.items[i], NULL, 10);
		struct process_stat stat;
		struct candidate process;

		result = pid > 0 ? process_stat((uint32_t)pid, &stat) : -ESRCH;
		if (result) {
			result = result == -ENOMEM ? result : 0;
			continue;
		}
		process = (struct candidate){ pid, (pid_t)stat.parent, stat.start_tick,
					      roster->seen.count ? later_verdict(roster, target, children, pid, &stat)
								 : first_verdict(target, namespace, pid, &stat) };
		if (!map_set_number(&census->index, (uint64_t)pid, census->processes.count) ||
		    !vec_push(&census->processes, process))
			return -ENOMEM;
		result = meanwhile_run(meanwhile);
	}
	return result;
}

/* A parent that is younger than its child has only been given the pid of the real one. */
static struct candidate *parent_of(const struct census *census, const struct candidate *process)
{
	const struct map_slot *slot = map_find(&census->index, (uint64_t)process->parent);
	struct candidate *parent = slot ? &census->processes.items[slot->number] : NULL;

	return parent && parent->start_tick <= process->start_tick ? parent : NULL;
}

/* Settles every ancestor on the way too, so that a long chain is climbed once, and a loop ends. */
static void follow_parents(const struct census *census, struct candidate *process)
{
	struct candidate *ancestor = process;

	for (; ancestor && ancestor->verdict == AS_ITS_PARENT; ancestor = parent_of(census, ancestor))
		ancestor->verdict = PASSED_OVER;
	if (!ancestor || ancestor->verdict != TAKEN)
		return;
	for (; process != ancestor; process = parent_of(census, process))
		process->verdict = TAKEN;
}

static int look_up(struct roster *next, const struct roster *roster, const struct target *target, bool children,
		   const struct meanwhile *meanwhile)
{
	struct census census = { 0 };
	int result = take_census(&census, roster, target, children, meanwhile);

	for (size_t i = 0; i < census.processes.count && !result; i++) {
		struct candidate *process = &census.processes.items[i];

		follow_parents(&census, process);
		if (!map_set_number(&next->seen, (uint64_t)process->pid,
				    process->start_tick << 1 | (process->verdict == TAKEN)) ||
		    (process->verdict == TAKEN && !vec_push(&next->ids, process->pid)))
			result = -ENOMEM;
	}
	vec_fini(&census.processes);
	map_fini(&census.index);
	return result;
}

static int add_ids(struct roster *roster, const pid_t *ids, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!vec_push(&roster->ids, ids[i]))
			return -ENOMEM;
	return 0;
}

int roster_update(struct roster *roster, const struct target *target, bool children, const struct meanwhile *meanwhile)
{
	struct roster next = { .threads = target->kind == TARGET_TID };
	int result = target_is_looked_up(target) ? look_up(&next, roster, target, children, meanwhile)
						 : add_ids(&next, target->ids, target->count);

	roster_fini(result ? &next : roster);
	if (!result)
		*roster = next;
	return result;
}

int roster_copy(struct roster *copy, const struct roster *roster)
{
	*copy = (struct roster){ .threads = roster->threads };
	map_each(slot, &roster->seen)
		if (!map_set_number(&copy->seen, slot->key, slot->number))
			return -ENOMEM;
	return add_ids(copy, roster->ids.items, roster->ids.count);
}

void roster_fini(struct roster *roster)
{
	vec_fini(&roster->ids);
	map_fini(&roster->seen);
}
