#include "tests/support/job.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/files.h"

/* Only ever grows at its head, so the watchdog's thread can walk it. */
static struct job *_Atomic jobs;

int64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

bool nap(int64_t since_ns)
{
	int64_t waited_ms = (monotonic_ns() - since_ns) / 1000000;

	usleep(waited_ms < 200 ? 2000 : 20000);
	return waited_ms < PATIENCE_MS;
}

static struct job *job_new(const char *command)
{
	static int serial;
	struct job *job = keep(calloc(1, sizeof(*job)));

	job->command = command;
	job->out = expand(text("$TMP/job%d.out", ++serial));
	job->err = expand(text("$TMP/job%d.err", serial));
	job->input = job->status = -1;
	job->next = jobs;
	close(creat(job->out, 0644));
	close(creat(job->err, 0644));
	return job;
}

static _Noreturn void become(const struct job *job, int input)
{
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (int number = 1; number < SIGRTMIN; number++)
		signal(number, SIG_DFL);
	dup2(input, STDIN_FILENO);
	dup2(open(job->out, O_WRONLY | O_APPEND), STDOUT_FILENO);
	dup2(open(job->err, O_WRONLY | O_APPEND), STDERR_FILENO);
	closefrom(STDERR_FILENO + 1);
	execlp("bash", "bash", "--norc", "-o", "pipefail", "-c", job->command, NULL);
	_exit(127);
}

struct job *job_start(const char *format, ...)
{
	FORMATTED(command, format);
	struct job *job = job_new(command);
	int ends[2];

	check(!pipe2(ends, O_CLOEXEC), "pipe: %m");
	job->pid = fork();
	check(job->pid >= 0, "fork: %m");
	if (!job->pid)
		become(job, ends[0]);
	close(ends[0]);
	job->input = ends[1];
	jobs = job;
	return job;
}

static bool is_job(pid_t pid)
{
	for (const struct job *job = jobs; job; job = job->next)
		if (job->pid == pid)
			return true;
	return false;
}

/* The test is a subreaper, so orphans become its children. Those that have already exited are not the daemon. */
struct job *job_adopt(void)
{
	for (char **child = split(sh("grep -ls '^PPid:.%d$' /proc/[0-9]*/status || true", getpid()), "\n"); *child;
	     child++) {
		pid_t pid = (pid_t)to_number(split(*child, "/")[1]);

		if (is_job(pid) || waitpid(pid, NULL, WNOHANG))
			continue;
		struct job *job = job_new("the daemon");

		job->pid = pid;
		jobs = job;
		return job;
	}
	fail_at(__FILE__, __LINE__, "no process was left running");
}

bool job_running(struct job *job)
{
	int status;

	if (job->status < 0 && waitpid(job->pid, &status, WNOHANG) == job->pid)
		job->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	return job->status < 0;
}

int job_wait(struct job *job)
{
	if (job->input >= 0)
		close(job->input);
	job->input = -1;
	for (int64_t since_ns = monotonic_ns(); job_running(job);)
		check(nap(since_ns), "`%s` does not end", job->command);
	return job->status;
}

char *job_finish(struct job *job)
{
	check(!job_wait(job), "`%s` ended with status %d:\n%s", job->command, job->status, slurp(job->err));
	return slurp(job->out);
}

void job_await_call(struct job *job, long call)
{
	const char *path = text("/proc/%d/syscall", job->pid);
	const char *wanted = text("%ld 0x0 ", call);

	eventually(!strncmp(slurp(path), wanted, strlen(wanted)));
}

void job_kill_all(void)
{
	for (const struct job *job = jobs; job; job = job->next) {
		if (job->status >= 0)
			continue;
		kill(-job->pid, SIGKILL);
		kill(job->pid, SIGKILL);
	}
}

char *sh_fails(const char *format, ...)
{
	FORMATTED(command, format);
	struct job *job = job_start("%s", command);

	check(job_wait(job), "`%s` should fail", command);
	return slurp(job->err);
}

void workload_await(struct job *job, int count)
{
	job->pauses += count;
	eventually(occurrences(slurp(job->out), "ready ") >= job->pauses);
}

struct job *workload_paused(const char *format, ...)
{
	FORMATTED(steps, format);
	struct job *job = job_start("exec workload %s", steps);

	workload_await(job, 1);
	return job;
}

void workload_step(struct job *job)
{
	check(write(job->input, "", 1) == 1, "`%s` is gone", job->command);
	workload_await(job, 1);
}
