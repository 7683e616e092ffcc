#include "backend/instance/event_group.h"

#include "backend/instance/fallbacks.h"
#include "backend/instance/instance.h"
#include "files.h"
#include "workers.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define MANY_TASKS 128

static uint64_t descriptors;

struct event_group *event_group_new(struct group_plan *plan, struct mapped_ring *ring)
{
	struct event_group *group = malloc(sizeof(*group));

	if (!group)
		return NULL;
	*group = (struct event_group){ .refs = 1, .plan = *plan, .ring = mapped_ring_get(ring) };
	memset(&plan->members, 0, sizeof(plan->members));
	return group;
}

struct event_group *event_group_get(struct event_group *group)
{
	ref_take(&group->refs);
	return group;
}

uint64_t event_groups_descriptors(void)
{
	return __atomic_load_n(&descriptors, __ATOMIC_RELAXED);
}

size_t event_group_descriptors_per_task(const struct group_plan *plan)
{
	return plan->dormant ? 0 : plan->members.count + plan->timed;
}

static int counted_open(union attr *attr, struct subject subject, int cpu, int group_fd)
{
	int fd = perf_open(attr, subject.id, cpu, group_fd, subject.cgroup ? PERF_FLAG_PID_CGROUP : 0);

	__atomic_fetch_add(&descriptors, fd >= 0, __ATOMIC_RELAXED);
	return fd;
}

static void close_down_to(const int *fds, size_t *count, size_t keep)
{
	for (; *count > keep; --*count) {
		close(fds[*count - 1]);
		__atomic_fetch_sub(&descriptors, 1, __ATOMIC_RELAXED);
	}
}

void event_group_widen_probes(const struct event_group *group, size_t tasks, fd_list *fds)
{
	vec_each(member, &group->plan.members) {
		union attr attr = dummy_attr();
		int fd;

		if (tasks < MANY_TASKS || !member->event || !member->event->probe || !vec_reserve(fds, 1))
			continue;
		attr.pe.type = member->attr.pe.type;
		attr.pe.config = member->attr.pe.config;
		attr.pe.disabled = 1;
		/* A refusal costs only time. */
		fd = perf_open(&attr, -1, sched_getcpu(), -1, 0);
		if (fd >= 0)
			fds->items[fds->count++] = fd;
	}
}

void fd_list_close(fd_list *fds)
{
	vec_each(fd, fds)
		close(*fd);
	vec_fini(fds);
}

void event_group_close(struct event_group *group)
{
	fd_list widened SCOPED(fd_list_close) = { 0 };

	event_group_widen_probes(group, group->fds.count / max_u64(group->plan.members.count, 1), &widened);
	/* The kernel keeps the event, and so the tracing hardware, for as long as its ring is mapped. */
	if (group->plan.role == ROLE_TRACER && group->ring)
		mapped_ring_unmap(group->ring);
	close_down_to(group->fds.items, &group->fds.count, 0);
	close_down_to(group->clock_fds.items, &group->clock_fds.count, 0);
	event_group_set_enabled(group, false);
	group->refusal = (struct refusal){ 0 };
}

static void event_group_free(struct event_group *group)
{
	event_group_close(group);
	mapped_ring_put(group->ring);
	group_plan_fini(&group->plan);
	vec_fini(&group->fds);
	vec_fini(&group->clock_fds);
	free(group);
}

static pthread_mutex_t closing_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t all_closed = PTHREAD_COND_INITIALIZER;
static struct event_group *to_close;
static size_t closing;

static void close_pending(struct job *job)
{
	(void)job;
	GUARD(&closing_lock);
	for (struct event_group *group; (group = to_close); closing--) {
		to_close = group->next_to_close;
		pthread_mutex_unlock(&closing_lock);
		event_group_free(group);
		pthread_mutex_lock(&closing_lock);
	}
	pthread_cond_broadcast(&all_closed);
}

void instances_await_closing(uint64_t deadline_ns)
{
	GUARD(&closing_lock);
	while (closing && cond_wait_until(&all_closed, &closing_lock, deadline_ns))
		;
}

void event_group_put(struct event_group *group)
{
	static struct job closer = { .run = close_pending };
	bool slow = false;

	if (!group || !ref_drop(&group->refs))
		return;
	vec_each(member, &group->plan.members)
		slow |= member->attr.pe.type == PERF_TYPE_TRACEPOINT;
	if (!slow || group->plan.exclusive || !group->fds.count) {
		event_group_free(group);
		return;
	}
	/* The ring's memory is wanted back now; unmapping it detaches the event. */
	mapped_ring_put(group->ring);
	group->ring = NULL;
	GUARD(&closing_lock);
	group->next_to_close = to_close;
	to_close = group;
	closing++;
	job_post(&closer);
}

struct opening {
	const struct event_group *group;
	struct subject subject;
	int group_fd;
};

static int open_attr(const union attr *wanted, void *context)
{
	const struct opening *opening = context;
	const struct event_group *group = opening->group;
	union attr attr = *wanted;

	/*
	 * The tracer owns its ring, so its attr sets the wake-up watermark. With perf's choice, a quarter of the ring,
	 * the data has left the cache by the time we copy it.
	 */
	if (group->plan.role == ROLE_TRACER) {
		attr.pe.watermark = 1;
		attr.pe.wakeup_watermark = (uint32_t)min_u64(group->ring->shape.data_bytes / 4, MIB);
		attr.pe.aux_watermark =
			group->ring->shape.overwrite ? 0 : (uint32_t)min_u64(group->ring->shape.aux_bytes / 4, MIB);
	}
	return counted_open(&attr, opening->subject, group->plan.any_cpu ? -1 : group->plan.cpu, opening->group_fd);
}

/*
 * Fallbacks are tried only on the first thread. The others use the same attr, since perf.data declares one for them
 * all.
 */
static int open_member(const struct event_group *group, struct member *member, struct subject subject, int group_fd)
{
	struct opening opening = { group, subject, group_fd };
	bool settled = group->fds.count >= group->plan.members.count;

	return settled ? open_attr(&member->opened, &opening) : fallbacks_open(member, open_attr, &opening);
}

static bool writes_records(const struct event_group *group, const struct member *member)
{
	return group->ring && (group->plan.role != ROLE_EVENTS || member->attr.pe.sample_period);
}

static int refuse(struct event_group *group, struct refusal refusal, struct error *err)
{
	/* A thread that has gone is no refusal: the attach goes on with the others. */
	if (refusal.error != -ESRCH)
		group->refusal = refusal;
	if (refusal.what == REFUSED_RING)
		return explain_ring(group->ring, refusal.error, err);
	if (refusal.what == REFUSED_FILTER)
		return explain_filter(refusal.member, refusal.error, err);
	return explain_open(&group->plan, refusal.member, refusal.error, err);
}

const struct event_group *event_groups_refused(const group_list *groups)
{
	vec_each(group, groups)
		if ((*group)->refusal.what)
			return *group;
	return NULL;
}

static int open_members(struct event_group *group, struct subject subject, struct error *err)
{
	int leader = -1;

	vec_each(member, &group->plan.members) {
		int fd = open_member(group, member, subject, leader), result;

		/* When its leader's thread has just exited, a member is refused as if the CPU were offline. */
		if (fd == -ENODEV && leader >= 0 && group->plan.per_task)
			fd = -ESRCH;
		if (fd < 0)
			return refuse(group, (struct refusal){ REFUSED_EVENT, fd, member }, err);
		group->fds.items[group->fds.count++] = fd;
		leader = leader < 0 ? fd : leader;
		result = writes_records(group, member) ? mapped_ring_connect(group->ring, fd) : 0;
		if (result)
			return refuse(group, (struct refusal){ REFUSED_RING, result, member }, err);
		if (member->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, member->filter))
			return refuse(group, (struct refusal){ REFUSED_FILTER, -errno, member }, err);
	}
	return 0;
}

/* A software event is never multiplexed, so its running time is how long the task was on this CPU. */
static int open_clock(struct event_group *group, struct subject subject, struct error *err)
{
	const struct member *leader = &group->plan.members.items[0];
	union attr attr = dummy_attr();
	int fd;

	attr.pe.disabled = 1;
	attr.pe.inherit = leader->attr.pe.inherit;
	attr.pe.inherit_thread = leader->attr.pe.inherit_thread;
	attr.pe.enable_on_exec = leader->attr.pe.enable_on_exec;
	attr.pe.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
	fd = counted_open(&attr, subject, group->plan.cpu, -1);
	if (fd < 0)
		return explain_open(&group->plan, leader, fd, err);
	group->clock_fds.items[group->clock_fds.count++] = fd;
	return 0;
}

int event_group_open(struct event_group *group, struct subject subject, struct error *err)
{
	size_t before = group->fds.count;
	int result;

	if (group->plan.dormant)
		return 0;
	if (!vec_reserve(&group->fds, group->plan.members.count) ||
	    (group->plan.timed && !vec_reserve(&group->clock_fds, 1)))
		return error_oom(err);
	result = open_members(group, subject, err);
	if (!result && group->plan.timed)
		result = open_clock(group, subject, err);
	if (result)
		close_down_to(group->fds.items, &group->fds.count, before);
	if (group->plan.role == ROLE_TRACER) {
		group->ring->tracer = group->plan.members.items[0].event->tracer;
		group->ring->fds = group->fds.items;
		group->ring->fd_count = group->fds.count;
	}
	return result;
}

static void switch_each(const int *fds, size_t count, size_t step, bool on)
{
	for (size_t i = 0; i < count; i += step)
		ioctl(fds[i], on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void event_group_switch_again(const struct event_group *group)
{
	bool on = group->enabled;

	/*
	 * The clock event is enabled last and disabled first, so that the delay between the calls never looks like
	 * multiplexing.
	 */
	switch_each(group->clock_fds.items, on ? 0 : group->clock_fds.count, 1, false);
	switch_each(group->fds.items, group->fds.count, group->plan.members.count, on);
	switch_each(group->clock_fds.items, on ? group->clock_fds.count : 0, 1, true);
}

void event_group_switch(struct event_group *group, bool on)
{
	if (group->enabled == on)
		return;
	event_group_set_enabled(group, on);
	if (on)
		group->enabled_ns = now_ns();
	event_group_switch_again(group);
}

bool event_group_fits(const struct event_group *group, const struct group_plan *plan, bool awaiting_exec)
{
	if (group->evicted || group->plan.role != plan->role || group->plan.dormant != plan->dormant ||
	    group->plan.any_cpu != plan->any_cpu || group->plan.outages != plan->outages ||
	    group->plan.members.count != plan->members.count)
		return false;
	for (size_t i = 0; i < plan->members.count; i++) {
		const struct member *open = &group->plan.members.items[i], *wanted = &plan->members.items[i];
		union attr attr = open->attr;

		attr.pe.enable_on_exec &= awaiting_exec;
		if (open->uid != wanted->uid || open->variant != wanted->variant ||
		    memcmp(attr.words, wanted->attr.words, sizeof(attr.words)) != 0)
			return false;
	}
	return true;
}
