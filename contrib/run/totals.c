#include "contrib/run/totals.h"

#include <err.h>
#include <math.h>

/* The start of an exec and the end of an exit are never counted, but they take less than this. */
#define UNSEEN_NS (20 * NS_PER_MS)

/* The columns of counters. A time or a ratio has only the first two. */
enum { NAME, VALUE, RAW, ENABLED, RUNNING, TIME, UNIT, GROUP };

struct mean {
	long count;
	long double value, squares; /* the squares of the distances from the value, by Welford's method */
	int decimals;
};

struct line {
	char *name;
	char *rest; /* the columns that have no mean, as the last run had them */
	long last_run;
	struct mean means[RUNNING + 1];
};

static void mean_add(struct mean *mean, const char *cell)
{
	const char *point = strchr(cell, '.');
	char *end;
	long double number = strtold(cell, &end), step = number - mean->value;

	if (end == cell)
		return;
	mean->value += step / ++mean->count;
	mean->squares += step * (number - mean->value);
	mean->decimals = point ? (int)strlen(point + 1) : 0;
}

static void print_mean(const struct mean *mean, FILE *out)
{
	if (mean->count)
		fprintf(out, " %.*Lf", mean->decimals, mean->value);
	else
		fputs(" -", out);
}

static bool has_spread(const struct mean *mean)
{
	return mean->count > 1;
}

/* The standard error of the mean, as a percentage of it, which is also what perf stat prints. */
static double spread_percent(const struct mean *mean)
{
	return mean->value ? (double)(100 * sqrtl(mean->squares / (mean->count - 1) / mean->count) / mean->value) : 0;
}

/* A run may lack a row, as when the tracer was busy, and two rows may have one name. */
static struct line *line_for(struct series *series, const char *name, size_t likely, long run)
{
	for (size_t i = 0; i < series->count; i++) {
		struct line *line = &series->lines[(likely + i) % series->count];

		if (line->last_run != run && !strcmp(line->name, name))
			return line;
	}
	series->lines = allocated(reallocarray(series->lines, series->count + 1, sizeof(*series->lines)));
	series->lines[series->count] = (struct line){ .name = text_format("%s", name) };
	return &series->lines[series->count++];
}

static void series_add(struct series *series, const char *text, long run)
{
	SCOPED_TABLE(table) = table_parse(text, " ");

	for (size_t i = 0; i < table.count; i++) {
		const char **cells = table.rows[i].cells;
		struct line *line = line_for(series, cells[NAME], i, run);

		for (size_t column = VALUE; column <= RUNNING; column++)
			mean_add(&line->means[column], cells[column]);
		free(line->rest);
		line->rest = text_format("%s %s %s", cells[TIME], cells[UNIT], cells[GROUP]);
		line->last_run = run;
	}
}

static double seconds(uint64_t ns)
{
	return (double)ns / (double)NS_PER_S;
}

/*
 * The instance's own figure also spans the moments between its start and the exec, and between the exit and the stop,
 * which is much of a short run. This one agrees with the clock and the elapsed time that are printed beside it.
 */
static char *with_utilisation(const char *ratios, const char *counters, const struct times *times)
{
	static const char key[] = "cpus_utilised ";
	SCOPED_TABLE(table) = table_parse(counters, " ");

	for (size_t i = 0; i < table.count && !strncmp(ratios, key, strlen(key)); i++) {
		const char **cells = table.rows[i].cells;

		if (strstr(cells[NAME], "cpu-clock") == cells[NAME] || strstr(cells[NAME], "task-clock") == cells[NAME])
			return text_format("%s%.3f%s", key, strtod(cells[VALUE], NULL) / (double)times->elapsed_ns,
					   strchrnul(ratios, '\n'));
	}
	return text_format("%s", ratios);
}

bool totals_add(struct totals *totals, const char *instance, const struct times *times)
{
	SCOPED_TEXT(counters) = text_read(instance, "counters");
	SCOPED_TEXT(ratios) = counters ? text_read(instance, "ratios") : NULL;
	SCOPED_TEXT(own_ratios) = NULL;
	SCOPED_TEXT(figures) = NULL;

	if (!ratios)
		return false;
	own_ratios = with_utilisation(ratios, counters, times);
	figures =
		text_format("elapsed_seconds %.6f\nuser_seconds %.6f\nsystem_seconds %.6f\n%s",
			    seconds(times->elapsed_ns), seconds(times->user_ns), seconds(times->system_ns), own_ratios);
	totals->runs++;
	totals->cpu_ns += times->user_ns + times->system_ns;
	series_add(&totals->counters, strchrnul(counters, '\n'), totals->runs);
	series_add(&totals->figures, figures, totals->runs);
	free(totals->last_counters);
	totals->last_counters = text_format("%s", counters);
	return true;
}

static void series_fini(struct series *series)
{
	for (size_t i = 0; i < series->count; i++) {
		free(series->lines[i].name);
		free(series->lines[i].rest);
	}
	free(series->lines);
}

void totals_fini(struct totals *totals)
{
	series_fini(&totals->counters);
	series_fini(&totals->figures);
	free(totals->last_counters);
}

static void print_counter(const struct line *line, FILE *out)
{
	for (size_t column = VALUE; column <= RUNNING; column++)
		print_mean(&line->means[column], out);
	fprintf(out, " %s", line->rest);
	if (has_spread(&line->means[VALUE]))
		fprintf(out, " %.2f", spread_percent(&line->means[VALUE]));
	else
		fputs(" -", out);
}

static void print_figure(const struct line *line, FILE *out)
{
	print_mean(&line->means[VALUE], out);
	if (has_spread(&line->means[VALUE]))
		fprintf(out, " +- %.2f%%", spread_percent(&line->means[VALUE]));
}

static void series_print(const struct series *series, const char *first_line, void print(const struct line *, FILE *),
			 const char *layout, FILE *out)
{
	SCOPED_TEXT(text) = NULL;
	size_t size;
	FILE *words = allocated(open_memstream(&text, &size));
	struct table table;

	fputs(first_line, words);
	for (size_t i = 0; i < series->count; i++) {
		fprintf(words, "\n%s", series->lines[i].name);
		print(&series->lines[i], words);
	}
	table = table_parse(allocated(fclose(words) ? NULL : text), " ");
	table_print(&table, layout, out);
	table_fini(&table);
}

void totals_print_counters(const struct totals *totals, bool repeat, FILE *out)
{
	if (repeat)
		series_print(&totals->counters,
			     "event value raw enabled_ns running_ns time_ns unit group spread_percent", print_counter,
			     "lrrrrrllr", out);
	else
		fputs(totals->last_counters, out);
}

void totals_print_figures(const struct totals *totals, bool repeat, FILE *out)
{
	SCOPED_TEXT(runs) = text_format("runs %ld", totals->runs);

	series_print(&totals->figures, repeat ? runs : "", print_figure, "lrlr", out);
}

/* Events are enabled for as long as the tasks that they observe are running. */
static void warn_of_unseen_time(const struct totals *totals)
{
	long double seen_ns = 0;

	for (size_t i = 0; i < totals->counters.count; i++)
		seen_ns = fmaxl(seen_ns, totals->counters.lines[i].means[ENABLED].value * totals->runs);
	if (totals->counters.count && (!seen_ns || 2 * seen_ns + UNSEEN_NS * totals->runs < totals->cpu_ns))
		warnx("warning: the events saw only %.0Lf%% of the program's CPU time; the kernel hides what runs "
		      "set-user-ID, such as sudo, or else the commands left the rest out",
		      100 * seen_ns / max_u64(totals->cpu_ns, 1));
}

void totals_warn(const struct totals *totals)
{
	long double least_share = 1;
	size_t estimates = 0;

	for (size_t i = 0; i < totals->counters.count; i++) {
		const struct line *line = &totals->counters.lines[i];
		long double share;

		if (!line->means[ENABLED].value)
			continue;
		share = line->means[RUNNING].value / line->means[ENABLED].value;
		if (!line->means[VALUE].count) {
			warnx("warning: %s never got a counter; count fewer events at once, or in smaller groups",
			      line->name);
		} else if (share < 0.99) {
			estimates++;
			least_share = fminl(least_share, share);
		}
	}
	if (estimates)
		warnx("warning: the events took turns on the counters, so %zu of the values are estimates, from as "
		      "little as %.0Lf%% of the time; count fewer at once for exact ones",
		      estimates, 100 * least_share);
	warn_of_unseen_time(totals);
}
