#include "workers.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#define IDLE_NS (500 * NS_PER_MS)
#define STACK_BYTES MIB
#define HEAVY_NICE 10

struct pool {
	const char *name;
	int most, threads, idle, waiting;
	struct job *first, *last;
	pthread_cond_t posted;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t finished = PTHREAD_COND_INITIALIZER;
static struct pool pools[] = {
	[POOL_PROMPT] = { .name = "tracefs-work", .most = 128, .posted = PTHREAD_COND_INITIALIZER },
	[POOL_HEAVY] = { .name = "tracefs-decode", .most = 32, .posted = PTHREAD_COND_INITIALIZER },
};

static __thread struct pool *own_pool;
static __thread bool holding_wakeups;
static __thread unsigned held_wakeups[COUNT_OF(pools)];

struct thread_launch {
	const char *name;
	void *(*run)(void *);
	void *argument;
};

static void *thread_main(void *argument)
{
	struct thread_launch launch = *(struct thread_launch *)argument;

	free(argument);
	pthread_setname_np(pthread_self(), launch.name);
	return launch.run(launch.argument);
}

int thread_start(const char *name, void *(*run)(void *), void *argument)
{
	struct thread_launch *launch = malloc(sizeof(*launch));
	pthread_attr_t attr;
	pthread_t thread;
	int result;

	if (!launch)
		return -ENOMEM;
	*launch = (struct thread_launch){ name, run, argument };
	pthread_attr_init(&attr);
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attr, STACK_BYTES);
	result = pthread_create(&thread, &attr, thread_main, launch);
	pthread_attr_destroy(&attr);
	if (result)
		free(launch);
	return -result;
}

size_t spare_cpus(size_t most)
{
	cpu_set_t cpus;

	/* The call fails only where there are too many CPUs for the set. */
	return sched_getaffinity(0, sizeof(cpus), &cpus) ? most : min_u64((size_t)CPU_COUNT(&cpus) - 1, most);
}

static void enqueue(struct pool *pool, struct job *job)
{
	job->next = NULL;
	*(pool->first ? &pool->last->next : &pool->first) = job;
	pool->last = job;
	pool->waiting++;
}

static void dequeue(struct pool *pool, struct job *job)
{
	struct job **link = &pool->first, *previous = NULL;

	for (; *link != job; link = &previous->next)
		previous = *link;
	*link = job->next;
	if (pool->last == job)
		pool->last = previous;
	pool->waiting--;
}

/* Called and returns with the lock held. */
static void run_first(struct pool *pool)
{
	struct job *job = pool->first;

	dequeue(pool, job);
	job->queued = false;
	job->running = true;
	pthread_mutex_unlock(&lock);
	job->run(job);
	pthread_mutex_lock(&lock);
	job->running = false;
	if (!job->cancelled) {
		if (job->queued)
			enqueue(pool, job);
	} else if (job->released) {
		pthread_mutex_unlock(&lock);
		job->released(job);
		pthread_mutex_lock(&lock);
	} else {
		pthread_cond_broadcast(&finished);
	}
}

static void *worker_main(void *argument)
{
	struct pool *pool = argument;

	own_pool = pool;
	if (pool == &pools[POOL_HEAVY])
		setpriority(PRIO_PROCESS, (id_t)gettid(), HEAVY_NICE);
	GUARD(&lock);
	for (bool woken = true; pool->first || woken;) {
		if (pool->threads > pool->most)
			break;
		if (pool->first) {
			pool->idle--;
			run_first(pool);
			pool->idle++;
			woken = true;
		} else if (pool->threads == 1) {
			/* The last thread stays, so that a job still runs when no new thread can be made. */
			pthread_cond_wait(&pool->posted, &lock);
		} else {
			woken = cond_wait_until(&pool->posted, &lock, now_ns() + IDLE_NS) || pool->threads == 1;
		}
	}
	/* A thread that leaves because the pool has shrunk may have taken the wake-up of a job. */
	if (pool->first)
		pthread_cond_signal(&pool->posted);
	pool->idle--;
	pool->threads--;
	return NULL;
}

static void grow(struct pool *pool)
{
	if (pool->waiting > pool->idle && pool->threads < pool->most && !thread_start(pool->name, worker_main, pool)) {
		pool->threads++;
		pool->idle++;
	}
}

void worker_step_aside(bool aside)
{
	if (!own_pool)
		return;
	GUARD(&lock);
	own_pool->most += aside ? 1 : -1;
	grow(own_pool);
}

/* True if an idle thread should be woken. */
static bool submit(struct pool *pool, struct job *job)
{
	GUARD(&lock);
	if (job->queued || job->cancelled)
		return false;
	job->queued = true;
	if (job->running)
		return false;
	enqueue(pool, job);
	grow(pool);
	return true;
}

void job_post(struct job *job)
{
	struct pool *pool = &pools[job->pool];
	bool hold = holding_wakeups && job->patient;

	if (!submit(pool, job))
		return;
	if (hold)
		held_wakeups[pool - pools]++;
	else
		pthread_cond_signal(&pool->posted);
}

bool wakeups_hold(void)
{
	bool held_outside = holding_wakeups;

	holding_wakeups = true;
	return held_outside;
}

void wakeups_release(const bool *held_outside)
{
	holding_wakeups = *held_outside;
	for (size_t i = 0; !holding_wakeups && i < COUNT_OF(pools); i++)
		for (; held_wakeups[i]; held_wakeups[i]--)
			pthread_cond_signal(&pools[i].posted);
}

static void withdraw(struct job *job)
{
	if (job->queued && !job->running)
		dequeue(&pools[job->pool], job);
	job->queued = false;
	job->cancelled = true;
}

void job_cancel(struct job *job)
{
	GUARD(&lock);
	withdraw(job);
	while (job->running)
		pthread_cond_wait(&finished, &lock);
}

void job_release(struct job *job)
{
	bool running;

	pthread_mutex_lock(&lock);
	withdraw(job);
	running = job->running;
	pthread_mutex_unlock(&lock);
	if (!running)
		job->released(job);
}

void waiter_add(struct waiter **list, struct waiter *waiter)
{
	if (waiter->listed || !waiter->job)
		return;
	waiter->next = *list;
	waiter->listed = true;
	*list = waiter;
}

void waiter_remove(struct waiter **list, struct waiter *waiter)
{
	if (!waiter->listed)
		return;
	while (*list != waiter)
		list = &(*list)->next;
	*list = waiter->next;
	waiter->listed = false;
}

void waiters_wake(struct waiter **list)
{
	for (; *list; *list = (*list)->next) {
		(*list)->listed = false;
		job_post((*list)->job);
	}
}
