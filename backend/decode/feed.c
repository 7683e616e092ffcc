#include "backend/decode/feed.h"

#include "credentials.h"
#include "resident.h"

#include <sched.h>

#define MAX_CREWS 16
/* How many moves may wait, for all lanes together and at least for each. A move is 32 bytes. */
#define AHEAD_MOVES (256 * KIB)
#define LANE_AHEAD_MOVES (8 * KIB)
#define PATIENCE_NS (50 * NS_PER_MS)

struct feed_lane {
	struct mover mover; /* for whoever has made the crew busy */
	struct span_list ready, used;
	int state; /* the mover's last result */
};

/* Every MAX_CREWS-th lane. They share their symbols and copies of code, so only one of them is decoded at a time. */
struct crew {
	struct job job;
	struct feed *feed;
	struct symbols *symbols;
	bool busy;
};

struct feed {
	VEC(struct feed_lane) lanes;
	struct callees callees;
	bool started, parallel;
	bool has_rows;     /* so the reader has as much to do as a decoder */
	size_t unfinished; /* lanes */
	struct credentials user;
	enum resident_rank rank;
	pthread_mutex_t lock; /* guards the lanes' lists and states, and `busy` */
	pthread_cond_t stepped;
	struct crew crews[MAX_CREWS];
};

static void move_spans(struct span_list *to, struct span_list *from)
{
	for (struct span *span; (span = spans_take(from));)
		spans_add(to, span);
}

/* Called and returns with the lock held. */
static void decode(struct crew *crew, struct feed_lane *lane)
{
	struct feed *feed = crew->feed;
	struct span_list done = { 0 };
	int state;

	crew->busy = true;
	move_spans(&lane->mover.spare, &lane->used);
	pthread_mutex_unlock(&feed->lock);
	state = mover_step(&lane->mover);
	move_spans(&done, &lane->mover.done);
	if (state == STEP_END)
		mover_fini(&lane->mover);
	pthread_mutex_lock(&feed->lock);
	move_spans(&lane->ready, &done);
	lane->state = state;
	feed->unfinished -= state == STEP_END;
	crew->busy = false;
	pthread_cond_signal(&feed->stepped);
}

static size_t most_ahead(const struct feed *feed)
{
	return max_u64(AHEAD_MOVES / feed->lanes.count, LANE_AHEAD_MOVES);
}

/* The crew's lane that has the least ready, or NULL if all have enough. */
static struct feed_lane *neediest(const struct crew *crew)
{
	struct feed *feed = crew->feed;
	struct feed_lane *chosen = NULL;

	for (size_t i = (size_t)(crew - feed->crews); i < feed->lanes.count; i += MAX_CREWS) {
		struct feed_lane *lane = &feed->lanes.items[i];

		if (lane->state == STEP_BUSY && lane->ready.weight < (chosen ? chosen->ready.weight : most_ahead(feed)))
			chosen = lane;
	}
	return chosen;
}

/* For a tree of one lane, handing the moves to another core would cost about as much as using them. */
static bool wants_workers(const struct feed *feed)
{
	return feed->parallel && (feed->has_rows || feed->unfinished > 1);
}

static void decode_ahead(struct job *job)
{
	struct crew *crew = CONTAINER_OF(job, struct crew, job);
	struct feed_lane *lane;

	ACTING_FOR(&crew->feed->user);
	RANKED(crew->feed->rank);
	GUARD(&crew->feed->lock);
	lane = crew->busy || !wants_workers(crew->feed) ? NULL : neediest(crew);
	if (!lane)
		return;
	decode(crew, lane);
	job_post(job);
}

struct feed *feed_new(bool has_rows)
{
	struct feed *feed = calloc(1, sizeof(*feed));

	if (!feed)
		return NULL;
	feed->has_rows = has_rows;
	feed->callees = CALLEES_INIT;
	feed->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	feed->stepped = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	for (size_t i = 0; i < MAX_CREWS; i++)
		feed->crews[i] = (struct crew){ { .run = decode_ahead, .pool = POOL_HEAVY }, .feed = feed };
	return feed;
}

void feed_free(struct feed *feed)
{
	if (!feed)
		return;
	for (size_t i = 0; i < MAX_CREWS; i++) {
		job_cancel(&feed->crews[i].job);
		symbols_free(feed->crews[i].symbols);
	}
	vec_each(lane, &feed->lanes) {
		mover_fini(&lane->mover);
		spans_fini(&lane->ready);
		spans_fini(&lane->used);
	}
	vec_fini(&feed->lanes);
	callees_fini(&feed->callees);
	free(feed);
}

int feed_add(struct feed *feed, struct input *input)
{
	struct feed_lane lane = { { .batch = { .input = input, .callees = &feed->callees } }, .state = STEP_BUSY };

	if (!input_share_symbols(input, &feed->crews[feed->lanes.count % MAX_CREWS].symbols) &&
	    vec_push(&feed->lanes, lane))
		return 0;
	input_free(input);
	return -ENOMEM;
}

/* The workers open files with the reader's rights, and take memory at its rank. */
static void start(struct feed *feed)
{
	cpu_set_t cpus;

	feed->started = true;
	feed->unfinished = feed->lanes.count;
	feed->user = *acting_user();
	feed->rank = resident_rank();
	/* The call fails only where there are too many CPUs for the set. */
	feed->parallel = sched_getaffinity(0, sizeof(cpus), &cpus) || CPU_COUNT(&cpus) > 1;
	for (size_t i = 0; wants_workers(feed) && i < min_u64(feed->lanes.count, MAX_CREWS); i++)
		job_post(&feed->crews[i].job);
}

/* A step is short, unless it waits for another filesystem. */
static void await_step(struct feed *feed)
{
	if (cond_wait_until(&feed->stepped, &feed->lock, now_ns() + PATIENCE_NS))
		return;
	worker_step_aside(true);
	cond_wait_until(&feed->stepped, &feed->lock, now_ns() + PATIENCE_NS);
	worker_step_aside(false);
}

int feed_next(struct feed *feed, size_t index, struct span **span)
{
	struct feed_lane *lane = &feed->lanes.items[index];
	struct crew *crew = &feed->crews[index % MAX_CREWS];
	int state = STEP_BUSY;

	GUARD(&feed->lock);
	if (!feed->started)
		start(feed);
	if (*span)
		spans_add(&lane->used, *span);
	if (!lane->ready.first) {
		/* A worker's -EAGAIN may be stale, and the wake-up for it already spent, so the reader asks again. */
		if (lane->state != STEP_BUSY && lane->state != -EAGAIN) {
			state = lane->state;
		} else if (crew->busy) {
			await_step(feed);
		} else {
			decode(crew, lane);
			state = lane->state;
		}
	}
	*span = spans_take(&lane->ready);
	if (lane->state == STEP_END)
		spans_fini(&lane->used);
	if (wants_workers(feed) && !crew->busy && lane->state == STEP_BUSY && lane->ready.weight < most_ahead(feed) / 2)
		job_post(&crew->job);
	return *span ? STEP_ROW : state;
}
