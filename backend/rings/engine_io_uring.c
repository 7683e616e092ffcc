#include "backend/rings/engine.h"

#include <liburing.h>
#include <poll.h>

#define SUBMISSIONS 64
#define COMPLETIONS 1024
#define NO_TICKET 0

static int uring_open(void **state)
{
	/* With deferred work, a ring's wake-up costs the traced CPU no interrupt to ours. */
	struct io_uring_params params = {
		.flags = IORING_SETUP_CQSIZE | IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN,
		.cq_entries = COMPLETIONS,
	};
	struct io_uring *ring = malloc(sizeof(*ring));
	int result = ring ? io_uring_queue_init_params(SUBMISSIONS, ring, &params) : -ENOMEM;

	if (result == -EINVAL) {
		params = (struct io_uring_params){ .flags = IORING_SETUP_CQSIZE, .cq_entries = COMPLETIONS };
		result = io_uring_queue_init_params(SUBMISSIONS, ring, &params);
	}
	/* Multishot polls have no flag of their own; this one came in the same release. */
	if (!result && !(params.features & IORING_FEAT_RSRC_TAGS)) {
		io_uring_queue_exit(ring);
		result = -ENOSYS;
	}
	if (result)
		free(ring);
	else
		*state = ring;
	return result;
}

/* Submits at once, since the descriptor may be closed as soon as the loop's lock is free. */
static int uring_poll(void *state, int fd, uint64_t ticket)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(state);

	if (!sqe)
		return -EBUSY;
	io_uring_prep_poll_multishot(sqe, fd, POLLIN);
	io_uring_sqe_set_data64(sqe, ticket);
	io_uring_submit(state);
	return 0;
}

static void uring_forget(void *state, uint64_t ticket)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(state);

	if (!sqe)
		return;
	io_uring_prep_cancel64(sqe, ticket, 0);
	io_uring_sqe_set_data64(sqe, NO_TICKET);
	io_uring_submit(state);
}

static int uring_wait(void *state, uint64_t deadline_ns, struct readiness ready[ENGINE_BATCH])
{
	uint64_t left = deadline_ns - min_u64(deadline_ns, now_ns());
	struct __kernel_timespec timeout = { (long long)(left / NS_PER_S), (long long)(left % NS_PER_S) };
	struct io_uring_cqe *cqe;
	int result = io_uring_wait_cqes(state, &cqe, 1, deadline_ns ? &timeout : NULL, NULL), count = 0;

	for (; count < ENGINE_BATCH && io_uring_cq_ready(state) && !io_uring_peek_cqe(state, &cqe); count++) {
		ready[count] = (struct readiness){ cqe->user_data, cqe->res < 0 ? POLLERR : (unsigned)cqe->res,
						   !(cqe->flags & IORING_CQE_F_MORE) };
		io_uring_cqe_seen(state, cqe);
	}
	return count || result >= 0 || result == -ETIME ? count : result;
}

const struct engine engine_io_uring = {
	.name = "io_uring",
	.open = uring_open,
	.poll = uring_poll,
	.forget_later = uring_forget,
	.wait = uring_wait,
};
