#include "backend/instance/unit.h"

#include "backend/instance/fallbacks.h"
#include "files.h"
#include "workers.h"

#include <sys/ioctl.h>
#include <unistd.h>

static uint64_t descriptors;

struct unit *unit_new(struct unit_plan *plan, struct tap *tap)
{
	struct unit *unit = malloc(sizeof(*unit));

	if (!unit)
		return NULL;
	*unit = (struct unit){ .refs = 1, .plan = *plan, .tap = tap_get(tap) };
	memset(&plan->members, 0, sizeof(plan->members));
	return unit;
}

struct unit *unit_get(struct unit *unit)
{
	ref_take(&unit->refs);
	return unit;
}

uint64_t units_descriptors(void)
{
	return __atomic_load_n(&descriptors, __ATOMIC_RELAXED);
}

size_t unit_descriptors_per_task(const struct unit_plan *plan)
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

void unit_close(struct unit *unit)
{
	/* The mapping holds the event, and with it the hardware. */
	if (unit->plan.role == ROLE_TRACER && unit->tap)
		tap_unmap(unit->tap);
	close_down_to(unit->fds.items, &unit->fds.count, 0);
	close_down_to(unit->clock_fds.items, &unit->clock_fds.count, 0);
	unit->enabled = false;
	unit->refusal = (struct refusal){ 0 };
}

static void unit_free(struct unit *unit)
{
	unit_close(unit);
	tap_put(unit->tap);
	unit_plan_fini(&unit->plan);
	vec_fini(&unit->fds);
	vec_fini(&unit->clock_fds);
	free(unit);
}

static pthread_mutex_t closing_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t all_closed = PTHREAD_COND_INITIALIZER;
static struct unit *to_close;
static size_t closing;

static void close_pending(struct job *job)
{
	(void)job;
	GUARD(&closing_lock);
	for (struct unit *unit; (unit = to_close); closing--) {
		to_close = unit->next_to_close;
		pthread_mutex_unlock(&closing_lock);
		unit_free(unit);
		pthread_mutex_lock(&closing_lock);
	}
	pthread_cond_broadcast(&all_closed);
}

void units_await_closing(uint64_t deadline_ns)
{
	GUARD(&closing_lock);
	while (closing && cond_wait_until(&all_closed, &closing_lock, deadline_ns))
		;
}

void unit_put(struct unit *unit)
{
	static struct job closer = { .run = close_pending };
	bool slow = false;

	if (!unit || !ref_drop(&unit->refs))
		return;
	vec_each(member, &unit->plan.members)
		slow |= member->attr.pe.type == PERF_TYPE_TRACEPOINT;
	if (!slow || unit->plan.exclusive || !unit->fds.count) {
		unit_free(unit);
		return;
	}
	/* The ring's memory is wanted back now; unmapping it detaches the event. */
	tap_put(unit->tap);
	unit->tap = NULL;
	GUARD(&closing_lock);
	unit->next_to_close = to_close;
	to_close = unit;
	closing++;
	job_post(&closer);
}

struct opening {
	const struct unit *unit;
	struct subject subject;
	int group_fd;
};

static int open_attr(const union attr *wanted, void *context)
{
	const struct opening *opening = context;
	const struct unit *unit = opening->unit;
	union attr attr = *wanted;

	/* The tracer owns its ring, so it says when to wake us. perf's quarter of the ring is too cold in the cache. */
	if (unit->plan.role == ROLE_TRACER) {
		attr.pe.watermark = 1;
		attr.pe.wakeup_watermark = (uint32_t)min_u64(unit->tap->shape.data_bytes / 4, MIB);
		attr.pe.aux_watermark =
			unit->tap->shape.overwrite ? 0 : (uint32_t)min_u64(unit->tap->shape.aux_bytes / 4, MIB);
	}
	return counted_open(&attr, opening->subject, unit->plan.any_cpu ? -1 : unit->plan.cpu, opening->group_fd);
}

/* The first thread settles the attr, since perf.data declares one for them all. */
static int open_member(const struct unit *unit, struct member *member, struct subject subject, int group_fd)
{
	struct opening opening = { unit, subject, group_fd };
	bool settled = unit->fds.count >= unit->plan.members.count;

	return settled ? open_attr(&member->opened, &opening) : fallbacks_open(member, open_attr, &opening);
}

static bool writes_records(const struct unit *unit, const struct member *member)
{
	return unit->tap && (unit->plan.role != ROLE_EVENTS || member->attr.pe.sample_period);
}

static int refuse(struct unit *unit, struct refusal refusal, struct error *err)
{
	/* A thread that has gone is no refusal: the attach goes on with the others. */
	if (refusal.error != ESRCH)
		unit->refusal = refusal;
	if (refusal.what == REFUSED_RING)
		return explain_ring(unit->tap, refusal.error, err);
	if (refusal.what == REFUSED_FILTER)
		return explain_filter(refusal.member, refusal.error, err);
	return explain_open(&unit->plan, refusal.member, refusal.error, err);
}

const struct unit *units_refused(const unit_list *units)
{
	vec_each(unit, units)
		if ((*unit)->refusal.what)
			return *unit;
	return NULL;
}

static int open_members(struct unit *unit, struct subject subject, struct error *err)
{
	int leader = -1;

	vec_each(member, &unit->plan.members) {
		int fd = open_member(unit, member, subject, leader), result;

		/* When its leader's thread has just exited, a member is refused as if the CPU were offline. */
		if (fd == -ENODEV && leader >= 0 && unit->plan.per_task)
			fd = -ESRCH;
		if (fd < 0)
			return refuse(unit, (struct refusal){ REFUSED_EVENT, -fd, member }, err);
		unit->fds.items[unit->fds.count++] = fd;
		leader = leader < 0 ? fd : leader;
		result = writes_records(unit, member) ? tap_connect(unit->tap, fd) : 0;
		if (result)
			return refuse(unit, (struct refusal){ REFUSED_RING, -result, member }, err);
		if (member->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, member->filter))
			return refuse(unit, (struct refusal){ REFUSED_FILTER, errno, member }, err);
	}
	return 0;
}

/* A software event is never multiplexed, so its running time is how long the task was on this CPU. */
static int open_clock(struct unit *unit, struct subject subject, struct error *err)
{
	const struct member *leader = &unit->plan.members.items[0];
	union attr attr = dummy_attr();
	int fd;

	attr.pe.disabled = 1;
	attr.pe.inherit = leader->attr.pe.inherit;
	attr.pe.inherit_thread = leader->attr.pe.inherit_thread;
	attr.pe.enable_on_exec = leader->attr.pe.enable_on_exec;
	attr.pe.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
	fd = counted_open(&attr, subject, unit->plan.cpu, -1);
	if (fd < 0)
		return explain_open(&unit->plan, leader, -fd, err);
	unit->clock_fds.items[unit->clock_fds.count++] = fd;
	return 0;
}

int unit_open(struct unit *unit, struct subject subject, struct error *err)
{
	size_t before = unit->fds.count;
	int result;

	if (unit->plan.dormant)
		return 0;
	if (!vec_reserve(&unit->fds, unit->plan.members.count) ||
	    (unit->plan.timed && !vec_reserve(&unit->clock_fds, 1)))
		return error_oom(err);
	result = open_members(unit, subject, err);
	if (!result && unit->plan.timed)
		result = open_clock(unit, subject, err);
	if (result)
		close_down_to(unit->fds.items, &unit->fds.count, before);
	if (unit->plan.role == ROLE_TRACER) {
		unit->tap->tracer = unit->plan.members.items[0].event->tracer;
		unit->tap->fds = unit->fds.items;
		unit->tap->fd_count = unit->fds.count;
	}
	return result;
}

static void switch_each(const int *fds, size_t count, size_t step, bool on)
{
	for (size_t i = 0; i < count; i += step)
		ioctl(fds[i], on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void unit_switch_again(const struct unit *unit)
{
	bool on = unit->enabled;

	/* The clock runs inside the events' time, so that its own slack never looks like multiplexing. */
	switch_each(unit->clock_fds.items, on ? 0 : unit->clock_fds.count, 1, false);
	switch_each(unit->fds.items, unit->fds.count, unit->plan.members.count, on);
	switch_each(unit->clock_fds.items, on ? unit->clock_fds.count : 0, 1, true);
}

void unit_switch(struct unit *unit, bool on)
{
	if (unit->enabled == on)
		return;
	unit->enabled = on;
	unit_switch_again(unit);
}

bool unit_fits(const struct unit *unit, const struct unit_plan *plan, bool awaiting_exec)
{
	if (unit->evicted || unit->plan.role != plan->role || unit->plan.dormant != plan->dormant ||
	    unit->plan.any_cpu != plan->any_cpu || unit->plan.outages != plan->outages ||
	    unit->plan.members.count != plan->members.count)
		return false;
	for (size_t i = 0; i < plan->members.count; i++) {
		const struct member *open = &unit->plan.members.items[i], *wanted = &plan->members.items[i];
		union attr attr = open->attr;

		attr.pe.enable_on_exec &= awaiting_exec;
		if (open->uid != wanted->uid || open->variant != wanted->variant ||
		    memcmp(attr.words, wanted->attr.words, sizeof(attr.words)) != 0)
			return false;
	}
	return true;
}
