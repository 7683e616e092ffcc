/*
 * Opening units on a target.
 *
 * A thread born during the attach inherits whichever events its parent had by then: all, none or some. Opening them
 * on it again would count twice, and skipping it would miss it. So when new threads appear we start over with two
 * marker events on each thread, one opened before the rest and one after. A new thread's first context switch shows
 * which markers it inherited: both, and it needs nothing; neither, and we attach to it; one, and we start over again.
 */
#include "backend/config/target.h"
#include "backend/instance/unit.h"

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
	const unit_list *units;
	const struct config *config;
	struct map threads; /* from tid to the flags above */
	size_t attached;
	bool marked;
	VEC(struct tap *) marker_taps;
	VEC(int) marker_fds;
	struct map markers; /* from the kernel's id to which marker it is */
};

static int check_descriptors(const unit_list *units, const struct config *config, size_t threads, struct error *err)
{
	uint64_t needed = 0, rings = taps_descriptors();
	bool any_cpu = config->fixed.any_cpu;
	const char *remedy = any_cpu   ? "Count fewer events"
			     : threads ? "Use `target cgroup`, narrow `cpus`, count with `cpus any`"
				       : "Narrow `cpus`";
	struct permissions may;

	vec_each(unit, units) {
		needed += unit_descriptors_per_task(&(*unit)->plan) * ((*unit)->plan.per_task ? threads : 1);
		rings += (*unit)->tap && (*unit)->plan.role != ROLE_EVENTS;
	}
	machine_permissions(&may);
	if (needed + rings + units_descriptors() + SPARE_DESCRIPTORS > may.descriptors)
		units_await_closing(now_ns() + ATTACH_NS);
	if (needed + rings + units_descriptors() + SPARE_DESCRIPTORS <= may.descriptors)
		return 0;
	return error_set(err, EMFILE,
			 "this needs %" PRIu64 " descriptors, one for each event%s%s, and %" PRIu64
			 " with what is open; the limit is %" PRIu64 ". %s, or raise the hard limit (ulimit -Hn)",
			 needed, any_cpu ? "" : " on each CPU", threads ? " for each thread" : "",
			 needed + rings + units_descriptors() + SPARE_DESCRIPTORS, may.descriptors, remedy);
}

static int open_markers(struct attach *attach, pid_t tid, int which, struct error *err)
{
	vec_each(tap, &attach->marker_taps) {
		union attr attr = dummy_attr();
		uint64_t id;
		int fd;

		attr.pe.inherit = attr.pe.inherit_thread = attr.pe.context_switch = attr.pe.sample_id_all = 1;
		attr.pe.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER;
		if (!vec_reserve(&attach->marker_fds, 1))
			return error_oom(err);
		fd = perf_open(&attr, tid, (*tap)->shape.cpu, -1, 0);
		if (fd >= 0)
			attach->marker_fds.items[attach->marker_fds.count++] = fd;
		fd = fd < 0 ? fd : ioctl(fd, PERF_EVENT_IOC_ID, &id) ? -errno : tap_connect(*tap, fd);
		if (fd)
			return error_set(err, fd == -EPERM ? ENOMEM : -fd, "cannot follow the target's new threads: %s",
					 strerror(-fd));
		if (!map_set_number(&attach->markers, id, (uint64_t)which))
			return error_oom(err);
	}
	return 0;
}

/* -EAGAIN if a ring overflowed, so that a thread's silence proves nothing. */
static int read_markers(void *context)
{
	struct attach *attach = context;

	vec_each(tap, &attach->marker_taps) {
		struct ring *ring = &(*tap)->data;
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
	vec_each(unit, attach->units)
		if (!result && (*unit)->plan.per_task)
			result = unit_open(*unit, (struct subject){ tid, false }, err);
	result = result ? result : open_markers(attach, tid, LAST_MARKER, err);
	attach->attached += !result;
	return result && result != -ESRCH ? result : read_markers(attach);
}

static uint64_t flags_of(const struct attach *attach, pid_t tid)
{
	const struct map_slot *slot = map_find(&attach->threads, (uint64_t)tid);

	return slot ? slot->number : 0;
}

/* By its processor time, which the kernel adds up only after it has switched to the thread. */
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

/* -EAGAIN to start over. */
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

static int add_marker_taps(struct attach *attach, struct error *err)
{
	struct cpuset known;

	machine_known_cpus(&known);
	cpuset_each(cpu, &known) {
		struct tap_shape shape = { .kind = TAP_SIDEBAND, .cpu = cpu, .data_bytes = MARKER_RING_BYTES };
		struct tap *tap = vec_reserve(&attach->marker_taps, 1) ? tap_new(&shape) : NULL;

		if (!tap)
			return error_oom(err);
		attach->marker_taps.items[attach->marker_taps.count++] = tap;
	}
	return 0;
}

static int try_attach(const unit_list *units, const struct config *config, bool marked, uint64_t deadline,
		      struct error *err)
{
	struct attach attach = { .units = units, .config = config, .marked = marked };
	tid_list tids = { 0 };
	int result = target_threads(&config->target, &tids) ? error_oom(err) : 0;

	result = result ? result : check_descriptors(units, config, tids.count, err);
	if (!result && marked)
		result = add_marker_taps(&attach, err);
	result = result ? result : attach_threads(&attach, &tids, deadline, err);
	if (!result && !attach.attached)
		result = error_at(err, "target", ESRCH, TARGET_EXITED);
	vec_each(fd, &attach.marker_fds)
		close(*fd);
	vec_each(tap, &attach.marker_taps)
		tap_put(*tap);
	vec_fini(&attach.marker_fds);
	vec_fini(&attach.marker_taps);
	vec_fini(&tids);
	map_fini(&attach.threads);
	map_fini(&attach.markers);
	return result;
}

static int attach_tasks(const unit_list *units, const struct config *config, struct error *err)
{
	uint64_t deadline = now_ns() + ATTACH_NS;

	for (bool marked = false; now_ns() < deadline; marked = true) {
		int result = try_attach(units, config, marked, deadline, err);

		if (result != -EAGAIN)
			return result;
		/* Closing an event also takes it from the threads that inherited it. */
		vec_each(unit, units)
			if ((*unit)->plan.per_task)
				unit_close(*unit);
	}
	return error_at(err, "target", EBUSY,
			"the target makes threads too fast for an exact attach; use `target cgroup`, or pause it with "
			"SIGSTOP for the moment of this write");
}

int units_attach(const unit_list *units, const struct config *config, struct error *err)
{
	int cgroup SCOPED(fd_close) = -1, result;
	bool tasks = false;

	vec_each(unit, units)
		tasks |= (*unit)->plan.per_task;
	result = tasks ? attach_tasks(units, config, err) : units->count ? check_descriptors(units, config, 0, err) : 0;
	if (!result && units->count && config->target.kind == TARGET_CGROUP &&
	    (cgroup = cgroup_open(config->target.cgroup, err)) < 0)
		return cgroup;
	for (size_t i = 0; i < units->count && !result; i++) {
		struct unit *unit = units->items[i];
		const struct event *event = unit->plan.members.items[0].event;
		/* Sideband covers everyone, since a process may join the cgroup long after it mapped its code. */
		bool scoped =
			cgroup >= 0 && unit->plan.role != ROLE_SIDEBAND && !(event && event->kind == EVENT_PACKAGE);

		if (!unit->plan.per_task)
			result = unit_open(unit, (struct subject){ scoped ? cgroup : -1, scoped }, err);
	}
	return result;
}
