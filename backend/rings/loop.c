#include "loop.h"

#include "backend/base/map.h"
#include "backend/rings/engine.h"
#include "error_log.h"
#include "machine.h"
#include "workers.h"

#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/eventfd.h>

#include <unistd.h>

#define CPUS_PER_LOOP 32
#define MAX_LOOPS (MAX_CPUS / 16)

#define RETRY_NS (10 * NS_PER_MS)

struct loop {
	pthread_mutex_t lock; /* held while watches fire */
	void *state;
	struct watch *first, *last, kick;
	struct map polled; /* from ticket to watch */
	VEC(uint64_t) forgotten;
	uint64_t tickets, deadline_ns;
	bool changed;
	int node, error;
	sem_t started;
};

static const struct engine *engine;
static struct loop *loops[MAX_LOOPS];
static uint8_t loop_of_cpu[MAX_CPUS];

static void kick(struct loop *loop)
{
	if (!loop->changed)
		eventfd_write(loop->kick.fd, 1);
	loop->changed = true;
}

static bool kicked(struct watch *watch, unsigned events)
{
	eventfd_t count;

	(void)events;
	eventfd_read(watch->fd, &count);
	return true;
}

static void stop_polling(struct loop *loop, struct watch *watch)
{
	watch->wanted = false;
	if (!watch->ticket)
		return;
	map_remove(&loop->polled, watch->ticket);
	if (engine->forget_now)
		engine->forget_now(loop->state, watch->fd);
	else if (vec_push(&loop->forgotten, watch->ticket))
		kick(loop);
	watch->ticket = 0;
}

static bool start_polling(struct loop *loop, struct watch *watch)
{
	uint64_t ticket = ++loop->tickets;

	/* Room to forget it later is made now, when failing only means trying again. */
	if (!vec_reserve(&loop->forgotten, loop->polled.count + 1) || !map_set_pointer(&loop->polled, ticket, watch))
		return false;
	if (engine->poll(loop->state, watch->fd, ticket)) {
		map_remove(&loop->polled, ticket);
		return false;
	}
	watch->ticket = ticket;
	/* Adding a perf descriptor can swallow a wake-up that was waiting, so act as if there was one. */
	if (!watch->fire(watch, POLLIN))
		stop_polling(loop, watch);
	return true;
}

static void run_deadlines(struct loop *loop)
{
	uint64_t now = now_ns();

	if (!loop->changed && (!loop->deadline_ns || now < loop->deadline_ns))
		return;
	loop->changed = false;
	loop->deadline_ns = 0;
	vec_each(ticket, &loop->forgotten)
		engine->forget_later(loop->state, *ticket);
	loop->forgotten.count = 0;
	for (struct watch *watch = loop->first; watch; watch = watch->next) {
		uint64_t next;

		if (watch->deadline_ns && watch->deadline_ns <= now) {
			watch->deadline_ns = 0;
			watch->fire(watch, 0);
		}
		next = watch->wanted && !watch->ticket && !start_polling(loop, watch) ? now + RETRY_NS
										      : watch->deadline_ns;
		if (next && (!loop->deadline_ns || next < loop->deadline_ns))
			loop->deadline_ns = next;
	}
}

static void dispatch(struct loop *loop, const struct readiness *ready)
{
	struct watch *watch = map_pointer(&loop->polled, ready->ticket);

	if (!watch)
		return;
	if (!watch->fire(watch, ready->events)) {
		stop_polling(loop, watch);
	} else if (ready->ended) {
		stop_polling(loop, watch);
		watch->wanted = loop->changed = true;
	}
}

/* Near the rings that it copies from, as far as it is allowed. */
static void settle_in(const struct loop *loop)
{
	cpu_set_t allowed, near;
	struct cpuset known;

	if (loop->node < 0 || sched_getaffinity(0, sizeof(allowed), &allowed))
		return;
	CPU_ZERO(&near);
	machine_known_cpus(&known);
	cpuset_each(cpu, &known)
		if (CPU_ISSET(cpu, &allowed) && machine_cpu_node(cpu) == loop->node)
			CPU_SET(cpu, &near);
	sched_setaffinity(0, sizeof(near), &near);
}

/* An engine that keeps failing must not make the loop spin. Its timers go on, and with them the drains. */
static void rest_after_failure(int error, int *last_error)
{
	struct error err;

	if (error != *last_error) {
		error_format(&err, -error, "%s cannot wait: %s; rings are drained only by timers", engine->name,
			     strerror(-error));
		error_log_add("a drain loop", NULL, &err);
	}
	*last_error = error;
	nanosleep(&(struct timespec){ .tv_nsec = 10 * NS_PER_MS }, NULL);
}

static void *loop_main(void *argument)
{
	struct readiness ready[ENGINE_BATCH];
	struct loop *loop = argument;
	int error = engine->open(&loop->state);

	loop->error = error;
	sem_post(&loop->started);
	if (error)
		return NULL;
	settle_in(loop);
	for (int count = 0;;) {
		uint64_t deadline;

		pthread_mutex_lock(&loop->lock);
		for (int i = 0; i < count; i++)
			dispatch(loop, &ready[i]);
		run_deadlines(loop);
		deadline = loop->deadline_ns;
		pthread_mutex_unlock(&loop->lock);
		count = engine->wait(loop->state, deadline, ready);
		if (count < 0 && count != -EINTR)
			rest_after_failure(count, &error);
	}
}

static int loop_start(struct loop *loop)
{
	int result = thread_start("tracefs-drain", loop_main, loop);

	if (result)
		return result;
	while (sem_wait(&loop->started))
		;
	return loop->error;
}

static struct loop *loop_new(int node)
{
	struct loop *loop = malloc(sizeof(*loop));

	if (!loop)
		return NULL;
	*loop = (struct loop){ .lock = PTHREAD_MUTEX_INITIALIZER, .changed = true, .node = node };
	loop->kick = (struct watch){ .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .fire = kicked, .wanted = true };
	loop->first = loop->last = &loop->kick;
	sem_init(&loop->started, 0, 0);
	return loop;
}

/* Fills each loop from one node. Gives the number of loops, and in `nodes` theirs. */
static int assign_cpus(int wanted, int nodes[MAX_LOOPS])
{
	int members[MAX_LOOPS] = { 0 }, count = 0, share;
	struct cpuset known;

	machine_known_cpus(&known);
	share = wanted ? (cpuset_count(&known) + wanted - 1) / wanted : CPUS_PER_LOOP;
	cpuset_each(cpu, &known) {
		int node = machine_cpu_node(cpu), loop = 0;

		while (loop < count && (nodes[loop] != node || members[loop] == share))
			loop++;
		if (loop == MAX_LOOPS)
			loop = cpu % MAX_LOOPS;
		else if (loop == count)
			nodes[count++] = node;
		members[loop]++;
		loop_of_cpu[cpu] = (uint8_t)loop;
	}
	return count;
}

int loops_start(enum engine_choice choice, int count, struct error *err)
{
	int nodes[MAX_LOOPS] = { 0 };

	engine = choice == ENGINE_EPOLL ? &engine_epoll : &engine_io_uring;
	count = assign_cpus(count, nodes);
	for (int i = 0; i < count; i++) {
		int result;

		loops[i] = loop_new(count > 1 ? nodes[i] : -1);
		if (!loops[i])
			return error_oom(err);
		result = loops[i]->kick.fd < 0 ? -EMFILE : loop_start(loops[i]);
		if (result && !i && choice == ENGINE_ANY) {
			engine = &engine_epoll;
			result = loop_start(loops[i]);
		}
		if (result)
			return error_set(err, -result, "cannot start the %s engine: %s%s", engine->name,
					 strerror(-result), engine == &engine_io_uring ? "; try engine=epoll" : "");
	}
	return 0;
}

const char *loops_engine(void)
{
	return engine ? engine->name : "-";
}

void loop_add(struct watch *watch, int cpu)
{
	struct loop *loop = loops[loop_of_cpu[cpu]];

	GUARD(&loop->lock);
	watch->loop = loop;
	watch->wanted = watch->fd >= 0;
	watch->ticket = 0;
	watch->next = NULL;
	watch->previous = loop->last;
	loop->last = loop->last->next = watch;
	kick(loop);
}

void loop_hasten_locked(struct watch *watch, uint64_t deadline_ns)
{
	if (watch->loop && (!watch->deadline_ns || deadline_ns < watch->deadline_ns)) {
		watch->deadline_ns = deadline_ns;
		kick(watch->loop);
	}
}

void loop_hasten(struct watch *watch, uint64_t deadline_ns)
{
	if (!watch->loop)
		return;
	GUARD(&watch->loop->lock);
	loop_hasten_locked(watch, deadline_ns);
}

void loop_remove(struct watch *watch)
{
	struct loop *loop = watch->loop;

	if (!loop)
		return;
	GUARD(&loop->lock);
	stop_polling(loop, watch);
	watch->previous->next = watch->next;
	*(watch->next ? &watch->next->previous : &loop->last) = watch->previous;
	watch->loop = NULL;
}
