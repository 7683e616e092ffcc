/* tracefs-run(1): runs a program under an instance of its own. It reaches the daemon only through the mount's files. */
#include "contrib/run/data_file.h"
#include "contrib/run/findings.h"
#include "contrib/run/instance.h"
#include "contrib/run/signals.h"
#include "contrib/run/totals.h"

#include <err.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct session {
	struct options options;
	struct mount mount;
	struct data_file data;
	struct totals totals;
	FILE *table;
	char *instance; /* of the last run, if the program ran in it */
	int status;
};

/* The program's own failure says more than ours. */
static void fail(struct session *session)
{
	session->status = session->status ? session->status : OWN_FAILURE;
}

/* A file of ours must not become standard error because the caller had closed that. The program finds it closed. */
static void fill_standard_descriptors(void)
{
	int fd;

	while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
		continue;
	if (fd >= 0)
		close(fd);
}

static bool open_outputs(struct session *session)
{
	const struct options *options = &session->options;
	struct stat table, data;

	/* It is emptied only once it is known not to be the recording. */
	session->table = options->table ? fopen(options->table, "ae") : stderr;
	if (!session->table || fstat(fileno(session->table), &table)) {
		warn("cannot write %s", options->table ? options->table : "standard error");
		return false;
	}
	if (options->data && S_ISREG(table.st_mode) && !stat(options->data, &data) && table.st_dev == data.st_dev &&
	    table.st_ino == data.st_ino) {
		warnx("%s cannot take both the table and the recording", options->data);
		return false;
	}
	if (options->table && S_ISREG(table.st_mode) && ftruncate(fileno(session->table), 0)) {
		warn("cannot write %s", options->table);
		return false;
	}
	if (options->data && !data_file_init(&session->data, options->data))
		return false;
	if (options->data && !session->data.path && options->runs > 1) {
		warnx("with -r, -w needs a regular file, since each run replaces the one before");
		return false;
	}
	return true;
}

static struct outcome run_once(struct session *session)
{
	struct outcome outcome = { .status = OWN_FAILURE };

	instance_remove(&session->instance);
	session->instance = instance_make(&session->mount);
	if (session->instance && (!session->options.data || data_file_start(&session->data, session->instance)))
		outcome = program_run(&session->options, &session->mount, session->instance);
	/* The program may have left children behind. The stream ends with either of these. */
	if (outcome.ran)
		instance_control(session->instance, "stop\n");
	else
		instance_remove(&session->instance);
	if (session->options.data)
		data_file_drain(&session->data);
	return outcome;
}

/* What was recorded until then is still worth having. */
static void abandon_run(struct session *session)
{
	warnx("the instance or its mount went away while the program ran");
	instance_remove(&session->instance);
	if (session->options.data)
		data_file_finish(&session->data, NULL, false);
	fail(session);
}

/*
 * A mean is only of runs that ended alike. So a program such as grep may always fail, but a run that ends otherwise
 * than the first is the last, and is left out.
 */
static void run_all(struct session *session)
{
	long wanted = session->options.runs, begun = 0;
	int first_status = 0;

	for (bool go_on = true; go_on && begun < wanted && !signals_received();) {
		struct outcome outcome = run_once(session);
		bool first = !begun++;

		first_status = first ? outcome.status : first_status;
		session->status = outcome.status ? outcome.status : first_status;
		go_on = outcome.ran && !outcome.killed && outcome.status == first_status && !signals_received();
		if (outcome.ran && (first || go_on) &&
		    !totals_add(&session->totals, session->instance, &outcome.times)) {
			abandon_run(session);
			break;
		}
		if (outcome.ran && !go_on && wanted > 1)
			warnx("run %ld of %ld %s with status %d%s", begun, wanted,
			      signals_received() ? "was interrupted, and ended" : "ended", outcome.status,
			      first ? "" : "; the means leave it out");
	}
	if (session->totals.runs < wanted && !session->status && signals_received())
		session->status = 128 + signals_received();
}

static void print_totals(struct session *session)
{
	totals_print_counters(&session->totals, session->options.repeat, session->table);
	if (!session->options.table) {
		fputc('\n', stderr);
	} else if (fflush(session->table) || ferror(session->table)) {
		warn("cannot write %s", session->options.table);
		totals_print_counters(&session->totals, session->options.repeat, stderr);
		fail(session);
	}
	totals_print_figures(&session->totals, session->options.repeat, stderr);
}

static void present_last_run(struct session *session)
{
	struct recorded recorded = findings_recorded(session->instance);
	/* The instance is better at names, since it holds the programs, but only the file has all of a long run. */
	bool from_file = session->options.data && !recorded.retained;

	if (recorded.samples && !from_file)
		findings_print_report(session->instance);
	if (session->options.data &&
	    !data_file_finish(&session->data, session->instance, recorded.samples && from_file))
		fail(session);
	if (session->options.data && !recorded.samples && !recorded.trace)
		warnx("warning: %s has no samples; the run was too short, or its events are only counted, which -c "
		      "'sample EVENTS' changes",
		      session->options.data);
	findings_warn(session->instance, session->options.data);
}

static void leave(struct session *session)
{
	bool keep = session->options.keep && session->instance;

	if (keep && session->mount.own)
		warnx("the instance has a mount of its own; remove that with: fusermount3 -u '%s' && rmdir '%s'",
		      session->mount.path, session->mount.path);
	if (keep)
		warnx("kept %s", session->instance);
	else
		instance_remove(&session->instance);
	mount_release(&session->mount, keep);
}

static void observe(struct session *session)
{
	const struct options *options = &session->options;

	signals_hold();
	if (!(options->mount ? mount_given(&session->mount, options->mount)
			     : mount_find_or_make(&session->mount, options->keep))) {
		fail(session);
		return;
	}
	run_all(session);
	if (session->totals.runs)
		print_totals(session);
	if (session->instance)
		present_last_run(session);
	totals_warn(&session->totals);
	leave(session);
}

int main(int argc, char **argv)
{
	static struct session session = { .data.fd = -1 };

	/* Whole lines, so that two runs that share a terminal or a log do not cut each other's. */
	setvbuf(stderr, NULL, _IOLBF, 0);
	options_parse(argc, argv, &session.options);
	fill_standard_descriptors();
	if (open_outputs(&session))
		observe(&session);
	else
		fail(&session);
	data_file_fini(&session.data);
	totals_fini(&session.totals);
	return session.status;
}
