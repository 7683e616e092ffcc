#include "contrib/run/signals.h"

#include "base.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static sigset_t callers_mask, ending;
static struct sigaction callers_sigchld;
static int received;

void signals_hold(void)
{
	static const int candidates[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM };
	struct sigaction action;
	sigset_t blocked;

	sigemptyset(&ending);
	/* One that the caller ignores, as nohup does, stays ignored. */
	for (size_t i = 0; i < COUNT_OF(candidates); i++)
		if (!sigaction(candidates[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&ending, candidates[i]);
	blocked = ending;
	sigaddset(&blocked, SIGCHLD);
	/* A write then fails, with an error that can be reported. */
	sigaddset(&blocked, SIGPIPE);
	sigaddset(&blocked, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &blocked, &callers_mask);
	/* If this were ignored, the kernel would discard the program's status. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &callers_sigchld);
}

void signals_restore(void)
{
	sigaction(SIGCHLD, &callers_sigchld, NULL);
	sigprocmask(SIG_SETMASK, &callers_mask, NULL);
}

int signals_received(void)
{
	for (int number; (number = sigtimedwait(&ending, NULL, &(struct timespec){ 0 })) > 0;)
		received = number;
	return received;
}

pid_t fork_helper(void)
{
	pid_t parent = getpid(), pid = fork();

	if (!pid && (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent))
		_exit(EXIT_FAILURE);
	return pid;
}

/* Sleeps until a child may have ended, which gives 0, or until one of the ending signals. */
static int next_signal(void)
{
	sigset_t awaited = ending;
	int number;

	sigaddset(&awaited, SIGCHLD);
	number = sigwaitinfo(&awaited, NULL);
	return number < 0 || number == SIGCHLD ? 0 : (received = number);
}

int await_program(pid_t pid, struct rusage *usage)
{
	int status = 0;

	while (!wait4(pid, &status, WNOHANG, usage)) {
		int number = next_signal();

		/* A terminal sends these two to the program as well. */
		if (number && number != SIGINT && number != SIGQUIT)
			kill(pid, number);
	}
	return status;
}

bool await_helper(pid_t pid, bool expendable)
{
	int status = -1;

	while (pid > 0 && !waitpid(pid, &status, WNOHANG))
		if (next_signal() && expendable)
			kill(pid, SIGKILL);
	return !status;
}
