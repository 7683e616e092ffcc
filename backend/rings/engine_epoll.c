#include "backend/rings/engine.h"

#include <sys/epoll.h>

static int epoll_engine_open(void **state)
{
	int *fd = malloc(sizeof(*fd));

	if (!fd)
		return -ENOMEM;
	*state = fd;
	*fd = epoll_create1(EPOLL_CLOEXEC);
	return *fd < 0 ? -errno : 0;
}

static int epoll_engine_poll(void *state, int fd, uint64_t ticket)
{
	struct epoll_event event = { .events = EPOLLIN, .data.u64 = ticket };

	return epoll_ctl(*(int *)state, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

static void epoll_engine_forget(void *state, int fd)
{
	epoll_ctl(*(int *)state, EPOLL_CTL_DEL, fd, NULL);
}

static int epoll_engine_wait(void *state, uint64_t deadline_ns, struct readiness ready[ENGINE_BATCH])
{
	uint64_t left_ms = (deadline_ns - min_u64(deadline_ns, now_ns()) + NS_PER_MS - 1) / NS_PER_MS;
	struct epoll_event events[ENGINE_BATCH];
	int count =
		epoll_wait(*(int *)state, events, ENGINE_BATCH, deadline_ns ? (int)min_u64(left_ms, INT32_MAX) : -1);

	for (int i = 0; i < count; i++)
		ready[i] = (struct readiness){ events[i].data.u64, events[i].events, false };
	return count < 0 ? -errno : count;
}

const struct engine engine_epoll = {
	.name = "epoll",
	.open = epoll_engine_open,
	.poll = epoll_engine_poll,
	.forget_now = epoll_engine_forget,
	.wait = epoll_engine_wait,
};
