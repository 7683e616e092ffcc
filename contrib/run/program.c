#include "contrib/run/program.h"

#include "contrib/run/instance.h"
#include "contrib/run/signals.h"
#include "contrib/run/table.h"

#include <err.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CANNOT_EXECUTE 126
#define NOT_FOUND 127

/* What the child leaves for us in shared memory. Unlike a pipe, that wakes nobody while the program is being timed. */
struct launch {
	int refusal, exec_error;
	struct times before_exec;
};

static uint64_t timeval_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * 1000;
}

static struct times times_now(const struct rusage *usage)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (struct times){ (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec, timeval_ns(usage->ru_utime),
			       timeval_ns(usage->ru_stime) };
}

/* The process that writes "target self" is the one that execs, so nothing else is counted. */
static _Noreturn void become_program(const struct options *options, const char *instance, struct launch *launch)
{
	struct rusage usage;

	signals_restore();
	launch->refusal = instance_control(instance, options->commands);
	if (!launch->refusal) {
		getrusage(RUSAGE_SELF, &usage);
		launch->before_exec = times_now(&usage);
		execvp(options->program[0], options->program);
		launch->exec_error = errno;
	}
	_exit(OWN_FAILURE);
}

static int explain_exec_error(const char *name, int code)
{
	const char *cause = strerror(code);

	if (code == ENOENT && !strchr(name, '/'))
		cause = "command not found";
	else if (code == ENOENT && !access(name, F_OK))
		cause = "the interpreter that it names does not exist";
	warnx("cannot run %s: %s", name, cause);
	return code == ENOENT ? NOT_FOUND : CANNOT_EXECUTE;
}

static uint64_t since(uint64_t before, uint64_t after)
{
	return after - min_u64(before, after);
}

static struct outcome await_outcome(pid_t pid, const struct launch *launch)
{
	struct rusage usage = { 0 };
	int status = await_program(pid, &usage);
	struct times after = times_now(&usage), before = launch->before_exec;

	return (struct outcome){ .ran = before.elapsed_ns && !launch->exec_error,
				 .killed = WIFSIGNALED(status),
				 .status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
				 .times = { since(before.elapsed_ns, after.elapsed_ns),
					    since(before.user_ns, after.user_ns),
					    since(before.system_ns, after.system_ns) } };
}

struct outcome program_run(const struct options *options, const struct mount *mount, const char *instance)
{
	struct launch *launch = mmap(NULL, sizeof(*launch), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct outcome outcome = { .status = OWN_FAILURE };
	pid_t pid = launch == MAP_FAILED ? -1 : fork();

	if (pid < 0) {
		warn("cannot start a process");
		return outcome;
	}
	if (!pid)
		become_program(options, instance, launch);
	outcome = await_outcome(pid, launch);
	if (launch->refusal)
		instance_explain_refusal(mount, instance, launch->refusal);
	if (launch->exec_error)
		outcome.status = explain_exec_error(options->program[0], launch->exec_error);
	munmap(launch, sizeof(*launch));
	return outcome;
}
