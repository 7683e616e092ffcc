/* CPUs coming and going. perf gives no sign of it, so we listen to the kernel's device events. */
#include "backend/scene/internal.h"
#include "loop.h"

#include <linux/netlink.h>
#include <sys/socket.h>

#define OFFLINE_EVENT "offline@/devices/system/cpu/cpu"

static bool on_event(struct watch *watch, unsigned events);
static void check_job(struct job *job);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t heard_lock = PTHREAD_MUTEX_INITIALIZER;
static struct cpuset heard_offline;
static struct watch listener = { .fd = -1, .fire = on_event };
static struct job checker = { .run = check_job };

/* True if any message was about a CPU. */
static bool listen_now(void)
{
	char message[256];
	bool about_cpus = false;

	GUARD(&heard_lock);
	for (ssize_t got; listener.fd >= 0 && (got = recv(listener.fd, message, sizeof(message) - 1, 0)) > 0;) {
		uint64_t cpu;

		message[got] = '\0';
		about_cpus |= strstr(message, "@/devices/system/cpu/") != NULL;
		/* A CPU that is online again by the time we look has still lost its events. */
		if (has_prefix(message, OFFLINE_EVENT) && parse_u64(message + strlen(OFFLINE_EVENT), &cpu) &&
		    cpu < MAX_CPUS)
			cpuset_put(&heard_offline, (int)cpu, true);
	}
	return about_cpus;
}

static bool on_event(struct watch *watch, unsigned events)
{
	(void)watch;
	(void)events;
	if (listen_now())
		job_post(&checker);
	return true;
}

static void follow(struct scene *scene, void *context)
{
	(void)context;
	instance_follow_cpus(scene->instance);
}

void hotplug_check(void)
{
	struct cpuset heard;

	GUARD(&lock);
	listen_now();
	pthread_mutex_lock(&heard_lock);
	heard = heard_offline;
	heard_offline = (struct cpuset){ 0 };
	pthread_mutex_unlock(&heard_lock);
	if (machine_refresh_cpus(&heard))
		scenes_each_live(follow, NULL);
}

static void check_job(struct job *job)
{
	(void)job;
	hotplug_check();
}

/* A container may get no such events; there, a write to control or a read of stats notices the change. */
void hotplug_start(void)
{
	struct sockaddr_nl kernel = { .nl_family = AF_NETLINK, .nl_groups = 1 };

	listener.fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT);
	if (listener.fd >= 0 && bind(listener.fd, (struct sockaddr *)&kernel, sizeof(kernel)))
		fd_close(&listener.fd);
	if (listener.fd >= 0)
		loop_add(&listener, 0);
}
