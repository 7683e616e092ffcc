#include "contrib/run/findings.h"

#include "contrib/run/signals.h"
#include "contrib/run/table.h"

#include <err.h>
#include <inttypes.h>
#include <unistd.h>

#define REPORT_ROWS 10

enum { GAP_SIZE = 4, GAP_CAUSE };
enum { NOTICE_KIND = 1, NOTICE_DETAIL };
enum { REPORT_SELF = 2 };

#define KEEP_MORE "write it out with -w FILE, or raise backlog"

/* The causes in gaps that make a capture incomplete, and the remedy without and with a reader. */
static const struct loss {
	const char *cause, *unit, *what, *remedy[2];
} losses[] = {
	{ "lost_records",
	  "records",
	  "samples were lost",
	  { KEEP_MORE " and ring, or sample less often", "raise ring and backlog, or sample less often" } },
	{ "lost_sideband",
	  "records",
	  "names of threads and mappings were lost",
	  { "raise ring and backlog", "raise ring and backlog" } },
	{ "aux_truncated",
	  NULL,
	  "trace was lost while its ring was full",
	  { KEEP_MORE " and aux, or trace less with filter", "raise aux and backlog, or trace less with filter" } },
	{ "aux_partial",
	  NULL,
	  "the hardware left holes in the trace",
	  { "raise aux, or trace less", "raise aux, or trace less" } },
	{ "overrun",
	  "bytes",
	  "data was lost to a reader that fell behind",
	  { "raise backlog", "write to a faster disk or reader, or raise backlog" } },
	{ "sideband_expired", NULL, "older data may have lost its names", { KEEP_MORE, "raise backlog" } },
	{ "undrained", "bytes", "data was lost in a ring for want of room", { KEEP_MORE, "raise backlog" } },
	{ "cut_short",
	  NULL,
	  "the end of a spooled file was lost",
	  { "make room on its disk", "make room on its disk" } },
};

static bool is_all_retained(const struct table *stats)
{
	return !table_number(stats, "aux_first_offset") &&
	       table_number(stats, "backlog_bytes") >=
		       table_number(stats, "data_head") + table_number(stats, "aux_bytes");
}

struct recorded findings_recorded(const char *instance)
{
	SCOPED_TABLE(stats) = table_read(instance, "stats", " ");

	return (struct recorded){ table_number(&stats, "samples"), table_number(&stats, "aux_bytes"),
				  is_all_retained(&stats) };
}

static void print_report(const char *folder)
{
	SCOPED_TABLE(report) = table_read(folder, "report", "\t");
	size_t shown = 1;

	/* After the functions with samples of their own come mere callers, and a line about losses. */
	while (shown < report.count && shown <= REPORT_ROWS &&
	       strtoull(report.rows[shown].cells[REPORT_SELF], NULL, 10))
		shown++;
	if (shown == 1)
		return;
	report.count = shown;
	fputc('\n', stderr);
	table_print(&report, "rr--rll", stderr);
}

void findings_print_report(const char *folder)
{
	pid_t pid;

	/* The signal that ended the program is no wish to skip the report. */
	signals_received();
	pid = fork_helper();
	if (!pid) {
		print_report(folder);
		_exit(EXIT_SUCCESS);
	}
	if (!await_helper(pid, true))
		warnx("the report was skipped");
}

static bool warn_of_loss(const struct loss *loss, const struct table *gaps, const struct table *stats, bool drained)
{
	uint64_t size = 0;
	size_t places = 0;
	char amount[96];

	for (size_t i = 0; i < gaps->count; i++) {
		if (strcmp(gaps->rows[i].cells[GAP_CAUSE], loss->cause) != 0)
			continue;
		places++;
		size += strtoull(gaps->rows[i].cells[GAP_SIZE], NULL, 10);
	}
	if (!places)
		return false;
	/* gaps lists only so many holes, while stats counts them all. */
	if (!strcmp(loss->cause, "lost_records"))
		snprintf(amount, sizeof(amount), "%" PRIu64 " records, against %" PRIu64 " samples kept",
			 table_number(stats, "lost_records"), table_number(stats, "samples"));
	else if (loss->unit)
		snprintf(amount, sizeof(amount), "%" PRIu64 " %s", size, loss->unit);
	else
		snprintf(amount, sizeof(amount), "%" PRIu64 " times",
			 max_u64(places, table_number(stats, loss->cause)));
	warnx("warning: %s (%s); %s", loss->what, amount, loss->remedy[drained]);
	return true;
}

static void warn_of_gaps(const char *instance, const struct table *stats, bool drained)
{
	SCOPED_TABLE(gaps) = table_read(instance, "gaps", "\t");
	bool explained = false;

	for (size_t i = 0; i < COUNT_OF(losses); i++)
		explained |= warn_of_loss(&losses[i], &gaps, stats, drained);
	if (!explained)
		warnx("warning: the capture is incomplete; keep it with -k, and read its gaps");
}

/* To the instance this is no loss, since it was asked for. But the report would pass for that of the whole run. */
static void warn_of_overwriting(const char *instance, const struct table *stats)
{
	SCOPED_TABLE(status) = table_read(instance, "status", " ");

	if (!strcmp(table_value(&status, "mode"), "overwrite") && !is_all_retained(stats))
		warnx("warning: the start of the run was lost to mode overwrite; raise backlog or aux to keep more");
}

static void pass_on_notices(const char *instance)
{
	SCOPED_TABLE(notices) = table_read(instance, "notices", "\t");

	for (size_t i = 0; i < notices.count; i++) {
		const char **cells = notices.rows[i].cells;

		if (!strcmp(cells[NOTICE_KIND], "warning"))
			warnx("warning: %s", cells[NOTICE_DETAIL]);
		if (!strcmp(cells[NOTICE_KIND], "left_out"))
			warnx("warning: left out %s", cells[NOTICE_DETAIL]);
	}
}

void findings_warn(const char *instance, bool drained)
{
	SCOPED_TABLE(stats) = table_read(instance, "stats", " ");
	uint64_t throttles = table_number(&stats, "throttles"), collisions = table_number(&stats, "aux_collisions");

	pass_on_notices(instance);
	if (!strcmp(table_value(&stats, "complete"), "0"))
		warn_of_gaps(instance, &stats, drained);
	warn_of_overwriting(instance, &stats);
	if (throttles)
		warnx("warning: samples were lost to the kernel's throttling (%" PRIu64
		      " times); sample less often, or raise kernel.perf_event_max_sample_rate",
		      throttles);
	if (collisions)
		warnx("warning: SPE skipped samples that collided (%" PRIu64 " times); raise its period", collisions);
}
