/*
 * Opening groups on every thread of a target, without stopping it.
 *
 * A thread born during the attach inherits whichever events its parent had by then: all, none or some. Opening them on
 * it again would count twice, and skipping it would miss it. So when new threads appear we start over with two marker
 * events on each thread, one opened before the rest and one after. A new thread's first context switch shows which
 * markers it inherited. With both, it has all the events. With neither, we attach to it. With one, we start over again.
 * Thus nothing is counted twice or missed.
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
	struct map threads; /* from tid to the flags above */
	size_t attached;
	bool marked;
	VEC(struct mapped_ring *) marker_rings;
	VEC(int) marker_fds;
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

static int open_markers(struct attach *attach, pid_t tid, int which, struct error *err)
{
	vec_each(ring, &attach->marker_rings) {
		union attr attr = dummy_attr();
		uint64_t id;
		int fd;

		attr.pe.inherit = attr.pe.inherit_thread = attr.pe.context_switch = attr.pe.sample_id_all = 1;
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

/* Returns -EAGAIN if a ring overflowed, since a missing record then does not show that a thread lacks a marker. */
static int read_markers(void *context)
{
	struct attach *attach = context;

	vec_each(mapped, &attach->marker_rings) {
		struct ring *ring = &(*mapped)->data;
		uint64_t head = ring_head(ring), tail = ring_tail(ring);
		struct {
			struct perf_event_header header;
			uint32_t pid, tid;
			uint64_t id;
		} record;

		if (ring->size && head - tail > ring->size - 2 * sizeof(record))
			return -EAGAIN;
		for (; tail != head; tail += record.header.size) {
			const struct map_slot *marker;
			struct map_slot *thread;

			ring_copy(ring, tail, &record, sizeof(record));
			marker = map_find(&attach->markers, record.id);
			thread = record.header.type == PERF_RECORD_SWITCH ? map_insert(&attach->threads, record.tid)
									  : NULL;
			if (!thread || !marker)
				return -EAGAIN;
			thread->number |= marker->number;
		}
		if (ring->size)
			ring_release(ring, tail);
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
	return result && result != -ESRCH ? result : read_markers(attach);
}

static uint64_t flags_of(const struct attach *attach, pid_t tid)
{
	const struct map_slot *slot = map_find(&attach->threads, (uint64_t)tid);

	return slot ? slot->number : 0;
}

/* Judged by the thread's CPU time, which the kernel adds up only after it has switched to the thread. */
static bool has_run_or_gone(pid_t tid)
{
	int64_t run_ns;

	return file_number(AT_FDCWD, 10, &run_ns, "/proc/%d/schedstat", tid) ? process_of_thread(tid) < 0 : run_ns > 0;
}

static int settle_newcomer(struct attach *attach, pid_t tid, bool *changed, struct error *err)
{
	uint64_t deadline = now_ns() + FIRST_RUN_NS;

	for (;; usleep(100)) {
		bool known = has_run_or_gone(tid) || now_ns() > deadline;
		int result = read_markers(attach);

		if (result || flags_of(attach, tid) & LAST_MARKER)
			return result;
		if (known)
			break;
	}
	*changed = true;
	if (flags_of(attach, tid) & FIRST_MARKER)
		return process_of_thread(tid) < 0 ? 0 : -EAGAIN;
	return attach_thread(attach, tid, err);
}

/* Returns -EAGAIN if the attach must start over. */
static int attach_threads(struct attach *attach, tid_list *tids, uint64_t deadline, struct error *err)
{
	int result = 0;

	vec_each(tid, tids)
		if (!result && !flags_of(attach, *tid))
			result = attach_thread(attach, *tid, err);
	for (bool changed = attach->config->target.kind == TARGET_PID; !result && changed;) {
		/* A clone that began before our last open shows in /proc only when it ends. */
		result = target_await_clones(&attach->config->target, read_markers, attach);
		changed = false;
		result = result                ? result
			 : now_ns() > deadline ? -EAGAIN
					       : target_threads(&attach->config->target, tids);
		if (result == -ENOMEM)
			return error_oom(err);
		vec_each(tid, tids)
			if (!result && !(flags_of(attach, *tid) & (SETTLED | LAST_MARKER)))
				result = attach->marked ? settle_newcomer(attach, *tid, &changed, err) : -EAGAIN;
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

static int try_attach(const group_list *groups, const struct config *config, bool marked, uint64_t deadline,
		      struct error *err)
{
	struct attach attach = { .groups = groups, .config = config, .marked = marked };
	tid_list tids = { 0 };
	int result = target_threads(&config->target, &tids) ? error_oom(err) : 0;

	result = result ? result : check_descriptors(groups, config, tids.count, err);
	if (!result && marked)
		result = add_marker_rings(&attach, err);
	result = result ? result : attach_threads(&attach, &tids, deadline, err);
	if (!result && !attach.attached)
		result = error_at(err, "target", ESRCH, TARGET_EXITED);
	vec_each(fd, &attach.marker_fds)
		close(*fd);
	vec_each(ring, &attach.marker_rings)
		mapped_ring_put(*ring);
	vec_fini(&attach.marker_fds);
	vec_fini(&attach.marker_rings);
	vec_fini(&tids);
	map_fini(&attach.threads);
	map_fini(&attach.markers);
	return result;
}

static int attach_tasks(const group_list *groups, const struct config *config, struct error *err)
{
	uint64_t deadline = now_ns() + ATTACH_NS;

	vec_each(group, groups)
		(*group)->attached_ns = (*group)->plan.per_task ? now_ns() : 0;
	for (bool marked = false; now_ns() < deadline; marked = true) {
		int result = try_attach(groups, config, marked, deadline, err);

		if (result != -EAGAIN)
			return result;
		/* Closing an event also takes it from the threads that inherited it. */
		vec_each(group, groups)
			if ((*group)->plan.per_task)
				event_group_close(*group);
	}
	return error_at(err, "target", EBUSY,
			"the target makes threads too fast for an exact attach; use `target cgroup`, or pause it with "
			"SIGSTOP for the moment of this write");
}

int event_groups_attach(const group_list *groups, const struct config *config, struct error *err)
{
	int cgroup SCOPED(fd_close) = -1, result;
	bool tasks = false;

	vec_each(group, groups)
		tasks |= (*group)->plan.per_task;
	result = tasks           ? attach_tasks(groups, config, err)
		 : groups->count ? check_descriptors(groups, config, 0, err)
				 : 0;
	if (!result && groups->count && config->target.kind == TARGET_CGROUP &&
	    (cgroup = cgroup_open(config->target.cgroup, err)) < 0)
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
