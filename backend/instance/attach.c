/*
 * Opening groups on every thread of a target, without stopping it.
 *
 * A thread born during the attach inherits whichever events its parent had by then: all, none or some. Opening them on
 * it again would count twice, and skipping it would miss it. So when new threads appear we start over with two marker
 * events on each thread, one opened before the rest and one after. A new thread's first context switch shows which
 * markers it inherited. With both, it has all the events. With neither, we attach to it. With one, we start over again.
 * Thus nothing is counted twice or missed. The children that are born to a tree or to namesakes are treated alike.
 */
#include "backend/config/target.h"
#include "backend/instance/event_group.h"

#include "backend/instance/instance.h"
#include "backend/symbols/hold.h"
#include "files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ATTACH_NS (5 * NS_PER_S)
#define FIRST_RUN_NS (100 * NS_PER_MS)
#define MARKER_RING_BYTES (64 * KIB)
#define SPARE_DESCRIPTORS 64

enum { FIRST_MARKER = 1, LAST_MARKER = 2, SETTLED = 4 };

struct attach {
	const group_list *groups;
	const struct config *config;
	struct roster *roster;
	struct map threads; /* from tid to the flags above */
	size_t attached;
	bool marked;
	bool overflowed; /* a ring was full, so the lack of a record no longer shows the lack of a marker */
	VEC(struct mapped_ring *) marker_rings;
	fd_list marker_fds;
	struct map markers; /* from the kernel's id to which marker it is */
};

static int check_descriptors(const group_list *groups, const struct config *config, size_t threads, struct error *err)
{
	uint64_t needed = 0, rings = mapped_rings_descriptors() + hold_descriptors();
	bool any_cpu = config->fixed.any_cpu;
	const char *remedy = any_cpu   ? "Count fewer events"
			     : threads ? "Use `target cgroup`, narrow `cpus`, count with `cpus any`"
				       : "Narrow `cpus`";
	struct permissions may;

	vec_each(group, groups) {
		needed += event_group_descriptors_per_task(&(*group)->plan) * ((*group)->plan.per_task ? threads : 1);
		rings += (*group)->ring && (*group)->plan.role != ROLE_EVENTS;
	}
	machine_permissions(&may);
	if (needed + rings + event_groups_descriptors() + SPARE_DESCRIPTORS > may.descriptors)
		instances_await_closing(now_ns() + ATTACH_NS);
	if (needed + rings + event_groups_descriptors() + SPARE_DESCRIPTORS <= may.descriptors)
		return 0;
	return error_set(err, EMFILE,
			 "this needs %" PRIu64 " descriptors, one for each event%s%s, and %" PRIu64
			 " with what is open; the limit is %" PRIu64 ". %s, or raise the hard limit (ulimit -Hn)",
			 needed, any_cpu ? "" : " on each CPU", threads ? " for each thread" : "",
			 needed + rings + event_groups_descriptors() + SPARE_DESCRIPTORS, may.descriptors, remedy);
}

/* Whether a process that is born during the attach is one of the target's, and not only an heir of its events. */
static bool takes_children(const struct config *config)
{
	return config->fixed.inherit && target_is_looked_up(&config->target);
}

static int open_markers(struct attach *attach, pid_t tid, int which, struct error *err)
{
	vec_each(ring, &attach->marker_rings) {
		union attr attr = dummy_attr();
		uint64_t id;
		int fd;

		attr.pe.inherit = attr.pe.context_switch = attr.pe.sample_id_all = 1;
		attr.pe.inherit_thread = !takes_children(attach->config);
		attr.pe.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER;
		if (!vec_reserve(&attach->marker_fds, 1))
			return error_oom(err);
		fd = perf_open(&attr, tid, (*ring)->shape.cpu, -1, 0);
		if (fd >= 0)
			attach->marker_fds.items[attach->marker_fds.count++] = fd;
		fd = fd < 0 ? fd : ioctl(fd, PERF_EVENT_IOC_ID, &id) ? -errno : mapped_ring_connect(*ring, fd);
		if (fd)
			return error_set(err, fd == -EPERM ? ENOMEM : -fd, "cannot follow the target's new threads: %s",
					 strerror(-fd));
		if (!map_set_number(&attach->markers, id, (uint64_t)which))
			return error_oom(err);
	}
	return 0;
}

static int read_markers(void *context)
{
	struct attach *attach = context;

	vec_each(mapped, &attach->marker_rings) {
		struct ring *ring = &(*mapped)->data;
		uint64_t head = ring_head(ring), start = ring_tail(ring), tail = start;
		struct {
			struct perf_event_header header;
			uint32_t pid, tid;
			uint64_t id;
		} record;

		for (; tail != head; tail += record.header.size) {
			const struct map_slot *marker;
			struct map_slot *thread;

			ring_copy(ring, tail, &record, sizeof(record));
			marker =
				record.header.type == PERF_RECORD_SWITCH ? map_find(&attach->markers, record.id) : NULL;
			attach->overflowed |= !marker;
			if (!marker)
				continue;
			thread = map_insert(&attach->threads, record.tid);
			if (!thread)
				return -ENOMEM;
			thread->number |= marker->number;
		}
		if (!ring->size)
			continue;
		ring_release(ring, tail);
		attach->overflowed |= ring_head(ring) - start > ring->size - 4 * sizeof(record);
	}
	return 0;
}

static int attach_thread(struct attach *attach, pid_t tid, struct error *err)
{
	int result = map_set_number(&attach->threads, (uint64_t)tid, SETTLED) ? 0 : error_oom(err);

	result = result ? result : open_markers(attach, tid, FIRST_MARKER, err);
	/* Sideband goes first, so that a process forked meanwhile never inherits a sampled event without it. */
	for (int sideband = 1; sideband >= 0; sideband--)
		vec_each(group, attach->groups)
			if (!result && (*group)->plan.per_task && ((*group)->plan.role == ROLE_SIDEBAND) == sideband)
				result = event_group_open(*group, (struct subject){ tid, false }, err);
	result = result ? result : open_markers(attach, tid, LAST_MARKER, err);
	attach->attached += !result;
	if (result == -EACCES && target_is_looked_up(&attach->config->target))
		error_append(err, "; this was for thread %d", tid);
	if (result && result != -ESRCH)
		return result;
	return read_markers(attach) ? error_oom(err) : 0;
}

static uint64_t flags_of(const struct attach *attach, pid_t tid)
{
	const struct map_slot *slot = map_find(&attach->threads, (uint64_t)tid);

	return slot ? slot->number : 0;
}

/* Judged by the thread's CPU time, which the kernel adds up only after it has switched to the thread. */
static bool has_run_yet(pid_t tid)
{
	int64_t run_ns;

	return !file_number(AT_FDCWD, 10, &run_ns, "/proc/%d/schedstat", tid) && run_ns > 0;
}

static int settle_newcomer(struct attach *attach, pid_t tid, bool *changed, struct error *err)
{
	uint64_t deadline = now_ns() + FIRST_RUN_NS;

	for (;; usleep(100)) {
		bool gone = process_of_thread(tid) == -ESRCH, has_run = gone || has_run_yet(tid);

		if (read_markers(attach))
			return error_oom(err);
		if (flags_of(attach, tid) & LAST_MARKER)
			return 0;
		/* Whatever it had, its own children have too, and they may be new to us. */
		if (gone) {
			*changed = true;
			return map_set_number(&attach->threads, (uint64_t)tid, SETTLED) ? 0 : error_oom(err);
		}
		if (has_run && !flags_of(attach, tid) && !attach->overflowed)
			break;
		/* It has only some events, or we cannot tell. Many such are brief, which saves starting over. */
		if (now_ns() > deadline)
			return -EAGAIN;
	}
	*changed = true;
	return attach_thread(attach, tid, err);
}

static int list_threads(struct attach *attach, tid_list *tids, struct error *err)
{
	const struct meanwhile reading = { read_markers, attach };
	const struct config *config = attach->config;

	if (roster_update(attach->roster, &config->target, config->fixed.inherit, &reading) ||
	    roster_threads(attach->roster, tids, &reading))
		return error_oom(err);
	return 0;
}

/* An orphan has left the tree, so only its markers tell that it has some of the events and not the others. */
static bool add_half_marked(const struct attach *attach, tid_list *tids)
{
	map_each(thread, &attach->threads)
		if (thread->number == FIRST_MARKER && !vec_push(tids, (pid_t)thread->key))
			return false;
	return true;
}

/* Returns -EAGAIN if the attach must start over. */
static int attach_threads(struct attach *attach, tid_list *tids, uint64_t deadline, struct error *err)
{
	const struct meanwhile reading = { read_markers, attach };
	int result = 0;

	vec_each(tid, tids)
		if (!result && !flags_of(attach, *tid))
			result = attach_thread(attach, *tid, err);
	for (bool changed = !attach->roster->threads; !result && changed;) {
		/* A clone that began before our last open shows in /proc only when it ends. */
		if (roster_await_clones(attach->roster, &reading) || list_threads(attach, tids, err) ||
		    !add_half_marked(attach, tids))
			return error_oom(err);
		changed = false;
		vec_each(tid, tids)
			if (!result && !(flags_of(attach, *tid) & (SETTLED | LAST_MARKER)))
				result = attach->marked && now_ns() < deadline
						 ? settle_newcomer(attach, *tid, &changed, err)
						 : -EAGAIN;
	}
	return result;
}

static int add_marker_rings(struct attach *attach, struct error *err)
{
	struct cpuset known;

	machine_known_cpus(&known);
	cpuset_each(cpu, &known) {
		struct ring_shape shape = { .kind = RING_SIDEBAND, .cpu = cpu, .data_bytes = MARKER_RING_BYTES };
		struct mapped_ring *ring = vec_reserve(&attach->marker_rings, 1) ? mapped_ring_new(&shape) : NULL;

		if (!ring)
			return error_oom(err);
		attach->marker_rings.items[attach->marker_rings.count++] = ring;
	}
	return 0;
}

static int try_attach(struct attach attach, uint64_t deadline, struct error *err)
{
	fd_list widened SCOPED(fd_list_close) = { 0 };
	tid_list tids = { 0 };
	int result = list_threads(&attach, &tids, err);

	result = result ? result : check_descriptors(attach.groups, attach.config, tids.count, err);
	vec_each(group, attach.groups)
		if (!result && (*group)->plan.per_task)
			event_group_widen_probes(*group, attach.roster->ids.count, &widened);
	if (!result && attach.marked)
		result = add_marker_rings(&attach, err);
	result = result ? result : attach_threads(&attach, &tids, deadline, err);
	if (!result && !attach.attached)
		result = error_at(err, "target", ESRCH, TARGET_EXITED);
	fd_list_close(&attach.marker_fds);
	vec_each(ring, &attach.marker_rings)
		mapped_ring_put(*ring);
	vec_fini(&attach.marker_rings);
	vec_fini(&tids);
	map_fini(&attach.threads);
	map_fini(&attach.markers);
	return result;
}

static int attach_tasks(const group_list *groups, const struct config *config, struct roster *roster, struct error *err)
{
	uint64_t deadline = now_ns() + ATTACH_NS;

	vec_each(group, groups)
		(*group)->attached_ns = (*group)->plan.per_task ? now_ns() : 0;
	for (bool marked = false; now_ns() < deadline; marked = true) {
		int result = try_attach((struct attach){ groups, config, roster, .marked = marked }, deadline, err);

		if (result != -EAGAIN)
			return result;
		/* Closing an event also takes it from the threads that inherited it. */
		vec_each(group, groups)
			if ((*group)->plan.per_task)
				event_group_close(*group);
	}
	return error_at(err, "target", EBUSY,
			"the target makes threads or processes too fast for an exact attach; use `target cgroup`, or "
			"pause it with "
			"SIGSTOP for the moment of this write");
}

int event_groups_attach(const group_list *groups, const struct config *config, struct roster *roster, struct error *err)
{
	int cgroup SCOPED(fd_close) = -1, result;
	bool tasks = false;

	vec_each(group, groups)
		tasks |= (*group)->plan.per_task;
	result = tasks           ? attach_tasks(groups, config, roster, err)
		 : groups->count ? check_descriptors(groups, config, 0, err)
				 : 0;
	if (!result && groups->count && config->target.kind == TARGET_CGROUP &&
	    (cgroup = cgroup_open(config->target.name, err)) < 0)
		return cgroup;
	for (size_t i = 0; i < groups->count && !result; i++) {
		struct event_group *group = groups->items[i];
		const struct event *event = group->plan.members.items[0].event;
		/* Sideband covers everyone, since a process may join the cgroup long after it mapped its code. */
		bool scoped =
			cgroup >= 0 && group->plan.role != ROLE_SIDEBAND && !(event && event->kind == EVENT_PACKAGE);

		if (!group->plan.per_task)
			result = event_group_open(group, (struct subject){ scoped ? cgroup : -1, scoped }, err);
	}
	return result;
}
