#include "backend/decode/feed.h"

#include "credentials.h"
#include "resident.h"

#define MAX_CREWS 16
/* How many moves may wait, for all lanes together and at least for each. A move is 32 bytes. */
#define AHEAD_MOVES (256 * KIB)
#define LANE_AHEAD_MOVES (8 * KIB)
#define PATIENCE_NS (50 * NS_PER_MS)

/* Every MAX_CREWS-th lane. They share what they know of the code, so only one of them is decoded at a time. */
struct crew {
	struct symbols *symbols;
	bool busy;
};

struct feed_lane {
	struct crew *crew;
	struct mover mover; /* for whoever has made the crew busy */
	struct span_list ready, used;
	int state; /* the mover's last result */
};

/* There is one for each CPU but the reader's. With more, one could lose its CPU while the reader waits for its lane. */
struct helper {
	struct job job;
	struct feed *feed;
	struct feed_lane *lane; /* the last that it decoded, whose blocks are in its CPU's cache */
	bool posted;
};

struct feed {
	VEC(struct feed_lane) lanes;
	struct callees callees;
	bool started;
	bool has_rows;     /* so the reader has as much to do as a decoder */
	size_t unfinished; /* lanes */
	struct credentials user;
	enum resident_rank rank;
	pthread_mutex_t lock; /* guards the lanes' lists and states, `busy` and `posted` */
	pthread_cond_t stepped;
	struct crew crews[MAX_CREWS];
	struct helper helpers[MAX_CREWS];
	size_t helper_count;
};

static void move_spans(struct span_list *to, struct span_list *from)
{
	for (struct span *span; (span = spans_take(from));)
		spans_add(to, span);
}

/* Called and returns with the lock held. */
static void decode(struct feed *feed, struct feed_lane *lane)
{
	struct span_list done = { 0 };
	int state;

	lane->crew->busy = true;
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
	lane->crew->busy = false;
	pthread_cond_signal(&feed->stepped);
}

static size_t most_ahead(const struct feed *feed)
{
	return max_u64(AHEAD_MOVES / feed->lanes.count, LANE_AHEAD_MOVES);
}

static bool wants_more(const struct feed_lane *lane, size_t enough)
{
	return lane && lane->state == STEP_BUSY && !lane->crew->busy && lane->ready.weight < enough;
}

/* Of the lanes that could be decoded now, the one that has the least ready. NULL if all have enough. */
static struct feed_lane *neediest(const struct feed *feed)
{
	struct feed_lane *chosen = NULL;

	vec_each(lane, &feed->lanes)
		if (wants_more(lane, chosen ? chosen->ready.weight : most_ahead(feed)))
			chosen = lane;
	return chosen;
}

/* For a tree of one lane, handing the moves to another core would cost about as much as using them. */
static bool wants_help(const struct feed *feed)
{
	return feed->has_rows || feed->unfinished > 1;
}

static void decode_ahead(struct job *job)
{
	struct helper *helper = CONTAINER_OF(job, struct helper, job);
	struct feed *feed = helper->feed;

	ACTING_FOR(&feed->user);
	RANKED(feed->rank);
	GUARD(&feed->lock);
	if (!wants_more(helper->lane, most_ahead(feed)))
		helper->lane = neediest(feed);
	helper->posted = helper->lane && wants_help(feed);
	if (!helper->posted)
		return;
	decode(feed, helper->lane);
	job_post(job);
}

static void call_helper(struct feed *feed)
{
	for (struct helper *helper = feed->helpers; helper < feed->helpers + feed->helper_count; helper++) {
		if (!helper->posted) {
			helper->posted = true;
			job_post(&helper->job);
			return;
		}
	}
}

struct feed *feed_new(bool has_rows, const struct selection *selection)
{
	struct feed *feed = calloc(1, sizeof(*feed));

	if (!feed)
		return NULL;
	feed->has_rows = has_rows;
	feed->callees = CALLEES_INIT;
	feed->callees.selection = selection;
	feed->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	feed->stepped = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	for (size_t i = 0; i < MAX_CREWS; i++)
		feed->helpers[i] = (struct helper){ { .run = decode_ahead, .pool = POOL_HEAVY }, .feed = feed };
	return feed;
}

static void disband_crews(struct feed *feed)
{
	for (size_t i = 0; i < MAX_CREWS; i++) {
		symbols_free(feed->crews[i].symbols);
		feed->crews[i].symbols = NULL;
	}
}

void feed_free(struct feed *feed)
{
	if (!feed)
		return;
	for (size_t i = 0; i < feed->helper_count; i++)
		job_cancel(&feed->helpers[i].job);
	disband_crews(feed);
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
	struct crew *crew = &feed->crews[feed->lanes.count % MAX_CREWS];
	struct flow_batch batch = { .input = input, .callees = &feed->callees };
	struct feed_lane lane = { crew, .mover.batch = batch, .state = STEP_BUSY };

	if (!input_share_symbols(input, &crew->symbols) && vec_push(&feed->lanes, lane))
		return 0;
	input_free(input);
	return -ENOMEM;
}

/* The helpers open files with the reader's rights, and take memory at its rank. */
static void start(struct feed *feed)
{
	feed->started = true;
	feed->unfinished = feed->lanes.count;
	feed->user = *acting_user();
	feed->rank = resident_rank();
	feed->helper_count = spare_cpus(min_u64(feed->lanes.count, MAX_CREWS));
	for (size_t i = 0; i < feed->helper_count && wants_help(feed); i++)
		call_helper(feed);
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
	struct feed_lane *lane = &feed->lanes.items[index], *other;
	int state = STEP_BUSY;

	GUARD(&feed->lock);
	if (!feed->started)
		start(feed);
	if (*span)
		spans_add(&lane->used, *span);
	if (!lane->ready.first) {
		/* A helper's -EAGAIN may be stale, and the wake-up for it already spent, so the reader asks again. */
		if (lane->state != STEP_BUSY && lane->state != -EAGAIN) {
			state = lane->state;
		} else if (!lane->crew->busy) {
			decode(feed, lane);
			state = lane->state;
		} else if ((other = neediest(feed))) {
			decode(feed, other);
		} else {
			await_step(feed);
		}
	}
	*span = spans_take(&lane->ready);
	if (lane->state == STEP_END)
		spans_fini(&lane->used);
	if (!feed->unfinished)
		disband_crews(feed);
	if (wants_help(feed) && wants_more(lane, most_ahead(feed) / 2))
		call_helper(feed);
	return *span ? STEP_ROW : state;
}
