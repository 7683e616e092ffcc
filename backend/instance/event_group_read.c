/* A group's counts and times. */
#include "backend/instance/event_group.h"

#include <sched.h>
#include <unistd.h>

/* The kernel refuses a group whose reading would be larger. */
#define MAX_READ_WORDS (16 * KIB / 8)
#define READ_TRIES 1000

/* The words of a group's reading: the count of members, two times, then each member's value and perhaps drops. */
static ssize_t read_group(int fd, uint64_t *words, size_t size)
{
	ssize_t got;

	/* While a child is exiting, its copy of the group is briefly incomplete. */
	for (int tries = 0; (got = read(fd, words, size)) < 0 && errno == ECHILD && tries < READ_TRIES; tries++)
		sched_yield();
	return got;
}

struct group_sums {
	uint64_t enabled_ns, running_ns;
	uint64_t words[MAX_READ_WORDS]; /* as in a reading, from the first member on */
};

/* Returns the result of read(). */
static ssize_t add_task(const int *fds, size_t members, size_t width, struct group_sums *sums)
{
	uint64_t words[MAX_READ_WORDS + 3];
	size_t size = (3 + members * width) * sizeof(*words);
	ssize_t got = read_group(fds[0], words, size);

	if (got <= 0)
		return got;
	sums->enabled_ns += words[1];
	sums->running_ns += words[2];
	/* A CPU that goes offline dissolves its groups, and each member then reads alone. */
	for (size_t first = 0; got > 0 && first < members;) {
		size_t count = min_u64(words[0], members - first);

		for (size_t i = 0; i < count * width; i++)
			sums->words[first * width + i] += words[3 + i];
		first += count;
		got = first < members ? read_group(fds[first], words, size) : got;
	}
	return got;
}

/* For a task, the kernel's enabled time includes its time on other CPUs, which is no multiplexing. */
static uint64_t time_on_cpu(const struct event_group *group)
{
	uint64_t words[2], sum = 0;

	vec_each(fd, &group->clock_fds)
		sum += read(*fd, words, sizeof(words)) == sizeof(words) ? words[1] : 0;
	return sum;
}

uint64_t event_group_read(struct event_group *group)
{
	struct member *members = group->plan.members.items;
	size_t count = group->plan.members.count, width = members[0].attr.pe.read_format & PERF_FORMAT_LOST ? 2 : 1;
	uint64_t on_cpu = time_on_cpu(group), lost = 0;
	struct group_sums sums;

	if (!group->fds.count)
		return 0;
	memset(&sums, 0, offsetof(struct group_sums, words) + count * width * sizeof(*sums.words));
	for (size_t i = 0; i < group->fds.count; i += count) {
		ssize_t got = add_task(group->fds.items + i, count, width, &sums);

		/* End of file is how a pinned event says that it lost its counter. */
		group->in_error = !got;
		if (got <= 0)
			return 0;
	}
	group->has_begun |= sums.enabled_ns > 0;
	/* The clock and the events are switched a moment apart at each context switch; 1% covers that. */
	if (group->plan.per_task && !group->plan.any_cpu)
		sums.enabled_ns = on_cpu > sums.running_ns + sums.running_ns / 100 ? on_cpu : sums.running_ns;
	for (size_t i = 0; i < count; i++) {
		uint64_t dropped = width == 2 ? max_u64(sums.words[i * 2 + 1], members[i].lost_read) : 0;

		members[i].read =
			(struct counts){ sums.words[i * width], max_u64(sums.enabled_ns, members[i].read.enabled_ns),
					 sums.running_ns };
		members[i].ever_ran |= sums.running_ns > 0;
		lost += dropped - members[i].lost_read;
		members[i].lost_read = dropped;
	}
	return lost;
}

struct counts member_total(const struct member *member)
{
	const struct counts *carried = &member->carried, *read = &member->read;

	return (struct counts){ read->raw + (member->event && member->event->is_level ? 0 : carried->raw),
				read->enabled_ns + carried->enabled_ns, read->running_ns + carried->running_ns };
}

uint64_t member_elapsed_ns(const struct member *member)
{
	return member->elapsed_ns + (member->started_ns ? now_ns() - member->started_ns : 0);
}

void event_group_set_enabled(struct event_group *group, bool on)
{
	group->enabled = on;
	vec_each(member, &group->plan.members) {
		member->elapsed_ns = member_elapsed_ns(member);
		member->started_ns = on ? now_ns() : 0;
	}
}

/* PERF_EVENT_IOC_RESET would not do, since it leaves the times and the children's counts as they are. */
void event_group_zero(struct event_group *group)
{
	vec_each(member, &group->plan.members) {
		member->carried =
			(struct counts){ -member->read.raw, -member->read.enabled_ns, -member->read.running_ns };
		member->highest = member->elapsed_ns = 0;
		member->started_ns = member->started_ns ? now_ns() : 0;
	}
}
