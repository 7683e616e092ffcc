/*
 * A large file may take long to load and still be healthy, so an errand is judged by its progress: it has stalled when
 * its thread has used no CPU time for a while.
 */
#include "errand.h"

#include "credentials.h"
#include "resident.h"
#include "workers.h"

#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define LOOK_NS (50 * NS_PER_MS)
#define PATIENCE_NS (ERRAND_PATIENCE_S * NS_PER_S)
#define SHORT_PATIENCE_NS (250 * NS_PER_MS)
/* This ends the wait for a filesystem that only trickles. */
#define LONGEST_NS (120 * NS_PER_S)
#define MAX_STALLED_IN_PLACE 32
#define MAX_STALLED 512

struct trip {
	struct errand errand;
	struct credentials user;
	enum resident_rank rank;
	/* The lock guards these. */
	struct trip *next;
	pthread_cond_t ended;
	int refs;
	clockid_t clock;
	uint64_t began_ns, moved_ns, cpu_ns, patience_ns;
	bool started, done, abandoned;
	max_align_t data[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct trip *under_way;
static __thread bool (*heeded)(void *);
static __thread void *heeded_context;

void errands_heed(bool (*interrupted)(void *context), void *context)
{
	heeded = interrupted;
	heeded_context = context;
}

bool errands_interrupted(void)
{
	return heeded && heeded(heeded_context);
}

/* Needs the lock. */
static void trip_put(struct trip *trip)
{
	if (--trip->refs)
		return;
	pthread_cond_destroy(&trip->ended);
	free(trip);
}

static void *trip_main(void *argument)
{
	struct trip *trip = argument, **link = &under_way;

	ACTING_FOR(&trip->user);
	RANKED(trip->rank);
	pthread_mutex_lock(&lock);
	trip->started = !pthread_getcpuclockid(pthread_self(), &trip->clock);
	pthread_mutex_unlock(&lock);
	trip->errand.run(trip->data);

	GUARD(&lock);
	while (*link != trip)
		link = &(*link)->next;
	*link = trip->next;
	trip->done = true;
	pthread_cond_broadcast(&trip->ended);
	if (trip->abandoned && trip->errand.discard) {
		pthread_mutex_unlock(&lock);
		trip->errand.discard(trip->data);
		pthread_mutex_lock(&lock);
	}
	trip_put(trip);
	return NULL;
}

static bool has_stalled(struct trip *trip)
{
	uint64_t now = now_ns(), cpu_ns = trip->cpu_ns;
	struct timespec used;

	if (trip->started && !clock_gettime(trip->clock, &used))
		cpu_ns = (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
	if (!trip->started || cpu_ns != trip->cpu_ns)
		trip->moved_ns = now;
	trip->cpu_ns = cpu_ns;
	return now - trip->moved_ns > trip->patience_ns || now - trip->began_ns > LONGEST_NS;
}

/* Needs the lock, and a reference to the trip. */
static int await(struct trip *trip)
{
	bool aside = false;
	int result = 0;

	while (!trip->done && !result) {
		if (has_stalled(trip)) {
			result = -ETIMEDOUT;
		} else if (!cond_wait_until(&trip->ended, &lock, now_ns() + LOOK_NS) && !trip->done) {
			if (!aside)
				worker_step_aside(true);
			aside = true;
			result = errands_interrupted() ? -EINTR : 0;
		}
	}
	if (aside)
		worker_step_aside(false);
	return result;
}

static int await_turn(uint64_t key)
{
	for (struct trip *trip = under_way; trip;) {
		int result;

		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a listed trip has the reference of its own thread. */
		if (trip->errand.key != key) {
			trip = trip->next;
			continue;
		}
		trip->refs++;
		result = await(trip);
		trip_put(trip);
		if (result)
			return result;
		trip = under_way;
	}
	return 0;
}

static int set_out(struct trip *trip)
{
	size_t stalled = 0, in_place = 0;

	for (struct trip *other = under_way; other; other = other->next) {
		stalled += other->abandoned;
		in_place += other->abandoned && other->errand.place && other->errand.place == trip->errand.place &&
			    has_stalled(other);
	}
	if (stalled >= MAX_STALLED || in_place >= MAX_STALLED_IN_PLACE)
		return -ETIMEDOUT;
	trip->patience_ns = in_place ? SHORT_PATIENCE_NS : PATIENCE_NS;
	trip->began_ns = trip->moved_ns = now_ns();
	if (thread_start("tracefs-errand", trip_main, trip))
		return -ENOMEM;
	trip->refs++;
	trip->next = under_way;
	under_way = trip;
	return 0;
}

int errand_run(const struct errand *errand, void *data, size_t size)
{
	struct trip *trip = malloc(sizeof(*trip) + size);
	bool left = false;
	int result = -ENOMEM;

	if (trip) {
		*trip = (struct trip){ *errand, *acting_user(), .ended = PTHREAD_COND_INITIALIZER, .refs = 1 };
		trip->rank = resident_rank();
		memcpy(trip->data, data, size);
		GUARD(&lock);
		result = await_turn(errand->key);
		result = result ? result : set_out(trip);
		if (!result) {
			result = await(trip);
			left = trip->abandoned = result;
		}
		if (!result)
			memcpy(data, trip->data, size);
		trip_put(trip);
	}
	if (result && !left && errand->discard)
		errand->discard(data);
	return result;
}

int errand_explain(int result, const char *path, struct error *err)
{
	if (result == -ENOMEM)
		return error_oom(err);
	return error_at(err, path, -result, "%s %.200s, whose filesystem does not answer",
			result == -EINTR ? "a signal ended the wait for" : "gave up waiting for", path);
}

struct reading {
	int fd;
	uint64_t offset;
	size_t size, done;
	char *bytes;
};

static void read_all(void *data)
{
	struct reading *job = data;
	ssize_t got = 1;

	while (job->done < job->size && got > 0) {
		got = pread(job->fd, job->bytes + job->done, job->size - job->done, (off_t)(job->offset + job->done));
		job->done += got > 0 ? (size_t)got : 0;
	}
}

static void discard_reading(void *data)
{
	free(((struct reading *)data)->bytes);
}

bool read_cached(int fd, uint64_t offset, void *bytes, size_t size)
{
	return preadv2(fd, &(struct iovec){ bytes, size }, 1, (off_t)offset, RWF_NOWAIT) == (ssize_t)size;
}

int errand_read(int fd, uint64_t offset, void *bytes, size_t size)
{
	struct reading job = { fd, offset, size, 0, NULL };
	int result;

	if (!size || read_cached(fd, offset, bytes, size))
		return 0;
	job.bytes = malloc(size);
	if (!job.bytes)
		return -ENOMEM;
	result = errand_run(&(struct errand){ read_all, discard_reading, .key = (uint64_t)fd }, &job, sizeof(job));
	if (result)
		return result;
	memcpy(bytes, job.bytes, job.done);
	free(job.bytes);
	return job.done == size ? 0 : -EIO;
}
