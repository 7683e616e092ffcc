/*
 * A profile of instructions, made on several threads. Each takes one CPU's trace after another into a profile of its
 * own, and those parts are added up. Their sums are exact, so it does not matter which thread took which CPU.
 */
#include "backend/summary/profile.h"
#include "backend/summary/trace_walk.h"
#include "credentials.h"
#include "resident.h"

#define MAX_PARTS 16
#define PATIENCE_NS (50 * NS_PER_MS)

struct part {
	struct job job;
	struct parts *parts;
	struct profile profile;
	struct profile_source *source;
	int result; /* of its last step */
};

struct parts {
	struct profile_source source;
	struct lane_queue queue;
	struct part items[MAX_PARTS]; /* the reader makes the first itself */
	size_t count, merged;
	struct credentials user;
	enum resident_rank rank;
	pthread_mutex_t lock; /* guards the results */
	pthread_cond_t ended;
};

static int make_more(struct part *part)
{
	int result = part->source->step(part->source, &part->profile);

	GUARD(&part->parts->lock);
	part->result = part->profile.failed ? -ENOMEM : result;
	if (part->result <= 0)
		pthread_cond_signal(&part->parts->ended);
	return part->result;
}

/* Helpers open files with the reader's rights, and take memory at its rank. */
static void help(struct job *job)
{
	struct part *part = CONTAINER_OF(job, struct part, job);

	ACTING_FOR(&part->parts->user);
	RANKED(part->parts->rank);
	if (make_more(part) > 0)
		job_post(job);
}

static int result_after_a_while(struct part *part)
{
	GUARD(&part->parts->lock);
	if (part->result > 0)
		cond_wait_until(&part->parts->ended, &part->parts->lock, now_ns() + PATIENCE_NS);
	return part->result;
}

/* The helper may be waiting for a thread of the reader's own pool. */
static int await_helper(struct part *part)
{
	int result;

	worker_step_aside(true);
	result = result_after_a_while(part);
	worker_step_aside(false);
	return result;
}

static void part_fini(struct part *part)
{
	job_cancel(&part->job);
	if (part->source)
		part->source->free(part->source);
	profile_fini(&part->profile);
}

static int step(struct profile_source *source, struct profile *profile)
{
	struct parts *parts = CONTAINER_OF(source, struct parts, source);
	struct part *part = &parts->items[parts->merged];
	int result;

	/* With no helpers, there is nothing to add up. */
	if (parts->count == 1)
		return part->source->step(part->source, profile);
	result = parts->merged ? await_helper(part) : make_more(part);
	if (result)
		return result;
	profile_merge(profile, &part->profile);
	part_fini(part);
	return ++parts->merged < parts->count;
}

static void source_free(struct profile_source *source)
{
	struct parts *parts = CONTAINER_OF(source, struct parts, source);

	for (size_t i = parts->merged; i < parts->count; i++)
		part_fini(&parts->items[i]);
	vec_fini(&parts->queue.lanes);
	free(parts);
}

/* The part borrows what the scope refers to. */
static bool add_part(struct parts *parts, const struct profile *whole)
{
	struct part *part = &parts->items[parts->count++];

	*part = (struct part){
		{ .run = help, .pool = POOL_HEAVY }, parts, { whole->scope, .format = whole->format }, .result = 1
	};
	profile_init(&part->profile);
	part->source = part->profile.failed ? NULL : profile_from_instructions(&parts->queue);
	if (part->source && parts->count > 1)
		job_post(&part->job);
	return part->source;
}

struct profile_source *profile_from_parts(struct profile *profile)
{
	struct parts *parts = calloc(1, sizeof(*parts));
	size_t helpers;
	bool ok;

	if (!parts)
		return NULL;
	profile->subject = profile->scope.decoder->tracer->name;
	profile->count_unit = "instructions";
	profile->weight_unit = "nanoseconds";
	profile->measure = MEASURE_INSTRUCTIONS; /* until the trace turns out to have times */
	*parts = (struct parts){ { step, source_free },
				 .user = *acting_user(),
				 .rank = resident_rank(),
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .ended = PTHREAD_COND_INITIALIZER };
	ok = !select_lanes(profile->scope.scene, &profile->scope.selection, &parts->queue.lanes);
	helpers = spare_cpus(min_u64(parts->queue.lanes.count ?: 1, MAX_PARTS) - 1);
	while (ok && parts->count <= helpers)
		ok = add_part(parts, profile);
	if (ok)
		return &parts->source;
	source_free(&parts->source);
	return NULL;
}
