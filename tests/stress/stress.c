/*
 * Runs the threads in rounds. Two instances last throughout: "ledger", which is read and snapshotted, and "unread",
 * which is only stopped and started. Between rounds all else is removed, and the daemon is measured.
 */
#include "tests/stress/stress.h"

#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TICK_US 20000
#define PATIENCE_S 60
/* For what the allocator keeps, and for caches of symbols. */
#define SLACK_KIB 8192

struct actor {
	void (*step)(void);
	const char *name;
	pthread_t thread;
	unsigned seed;
	long steps;
};

static atomic_bool acting, calling = true;
static atomic_int caller_tid, caller_may_begin;
static long pause_us, calls;
static char daemon_folder[64];

/*
 * The kernel counts a hit and then samples it, and a stop that falls between the two leaves it without a sample. With
 * no daemon involved, about one stop in 200 does that to a thread that makes calls flat out, which ours is far from.
 */
static void audit_unread(void)
{
	static long stops;

	audit("instances/unread", -1, 2 + stops++ / 200);
}

static void stop_and_start(void)
{
	audit_unread();
	control("instances/unread", "start");
}

static struct actor actors[] = {
	{ change_something, .name = "changes" },
	{ change_something, .name = "changes" },
	{ read_something, .name = "readers" },
	{ read_something, .name = "readers" },
	{ read_something, .name = "readers" },
	{ make_or_remove_something, .name = "mkdirs and rmdirs" },
	{ make_or_remove_something, .name = "mkdirs and rmdirs" },
	{ audit_a_capture, .name = "audited captures" },
	{ stop_and_start, .name = "audited stops" },
	{ change_a_trace, .name = "changes of a trace" },
	{ change_a_trace, .name = "changes of a trace" },
	{ read_a_trace, .name = "readers of a trace" },
	{ read_a_trace, .name = "readers of a trace" },
};

static void *act(void *argument)
{
	struct actor *actor = argument;

	seed_thread(actor->seed);
	for (; acting; actor->steps++) {
		actor->step();
		usleep(below(2 * pause_us + 1));
	}
	return NULL;
}

static void *call(void *unused)
{
	caller_tid = gettid();
	for (; calling; usleep(TICK_US)) {
		long burst = caller_may_begin ? below(200) : 0;

		make_calls(burst);
		calls += burst;
	}
	return unused;
}

static void on_signal(int number)
{
	(void)number;
}

/* A signal ends a read that would wait for ever, and tries the daemon's handling of interrupts. */
static void interrupt_readers(void)
{
	usleep(TICK_US);
	for (size_t i = 0; i < COUNT_OF(actors); i++)
		if ((actors[i].step == read_something || actors[i].step == read_a_trace) && actors[i].thread &&
		    !below(4))
			pthread_kill(actors[i].thread, SIGUSR1);
}

static void run_round(long seconds)
{
	begin_tracing();
	acting = true;
	for (size_t i = 0; i < COUNT_OF(actors); i++) {
		actors[i].seed = below(RAND_MAX);
		if (pthread_create(&actors[i].thread, NULL, act, &actors[i]))
			errx(1, "cannot start a thread");
	}
	for (time_t end = time(NULL) + seconds; time(NULL) < end;)
		interrupt_readers();
	acting = false;
	for (size_t i = 0; i < COUNT_OF(actors); i++) {
		while (pthread_tryjoin_np(actors[i].thread, NULL))
			interrupt_readers();
		actors[i].thread = 0;
	}
	end_tracing();
	tidy_up();
}

/* A capture holds the files that its tasks map: by a descriptor that can neither read nor write, or as a copy. */
static bool is_held_file(DIR *list, const char *name)
{
	char target[32] = "";
	struct stat link;

	return (!fstatat(dirfd(list), name, &link, AT_SYMLINK_NOFOLLOW) && !(link.st_mode & (S_IRUSR | S_IWUSR))) ||
	       (readlinkat(dirfd(list), name, target, sizeof(target) - 1) > 0 && strstr(target, "memfd:held"));
}

static long descriptors(bool with_held)
{
	char path[128];
	long count = -2;

	snprintf(path, sizeof(path), "%s/fd", daemon_folder);
	DIR *list = opendir(path);

	if (!list)
		err(1, "%s", path);
	for (struct dirent *entry; (entry = readdir(list));)
		count += with_held || !is_held_file(list, entry->d_name);
	closedir(list);
	return count;
}

/* Some are closed in the background. */
static long settled_descriptors(long most, bool with_held)
{
	for (time_t end = time(NULL) + PATIENCE_S / 2; descriptors(with_held) > most; usleep(TICK_US))
		if (time(NULL) > end)
			errx(1, "the daemon has %ld descriptors, and had %ld", descriptors(with_held), most);
	return descriptors(with_held);
}

static void begin(pthread_t *caller)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	if (mkdir("instances/ledger", 0755) || mkdir("instances/unread", 0755) || mkdir("instances/audit", 0755) ||
	    pthread_create(caller, NULL, call, NULL))
		err(1, "cannot begin");
	while (!caller_tid)
		usleep(TICK_US);
	control("instances/ledger", "ring 64K; backlog 256K; target tid %d; sample " HIT, caller_tid);
	control("instances/unread", "ring 64K; backlog 256K; target tid %d; sample " HIT, caller_tid);
	caller_may_begin = true;
}

/* The first half of the rounds sets the mark for memory that the second must keep to. */
static void run_rounds(long rounds, long seconds, bool weigh)
{
	long most_descriptors = descriptors(false), mark_kib = 0;

	for (long round = 0; round < rounds; round++) {
		run_round(seconds);
		long open = settled_descriptors(most_descriptors, false),
		     kib = number(daemon_folder, "status", "RssAnon:");

		printf("round %ld: %ld descriptors, %ld KiB resident, memory_bytes %ld\n", round + 1, open, kib,
		       number(".", "status", "memory_bytes"));
		if (round < rounds / 2)
			mark_kib = kib > mark_kib ? kib : mark_kib;
		else if (weigh && kib > mark_kib + SLACK_KIB)
			errx(1, "memory has grown from %ld KiB", mark_kib);
	}
}

int main(int argc, char **argv)
{
	pthread_t caller;

	if (argc != 7)
		errx(2, "usage: stress DAEMON_PID SEED ROUNDS SECONDS_EACH PAUSE_MS weigh|-");
	setlinebuf(stdout);
	snprintf(daemon_folder, sizeof(daemon_folder), "/proc/%s", argv[1]);
	seed_thread(strtol(argv[2], NULL, 10));
	pause_us = 1000 * strtol(argv[5], NULL, 10);
	long idle_descriptors = descriptors(true);

	begin(&caller);
	run_rounds(strtol(argv[3], NULL, 10), strtol(argv[4], NULL, 10), *argv[6] == 'w');
	calling = false;
	pthread_join(caller, NULL);
	audit("instances/ledger", calls, 0);
	audit_unread();
	control("instances/ledger", "clear");
	control("instances/unread", "clear");
	settled_descriptors(idle_descriptors, true);
	for (size_t i = 0; i < COUNT_OF(actors); i++)
		printf("%ld %s, ", actors[i].steps, actors[i].name);
	printf("and the books balance for %ld calls\n", calls);
	return 0;
}
