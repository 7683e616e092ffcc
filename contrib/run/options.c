#include "contrib/run/options.h"

#include "contrib/run/table.h"

#include <err.h>
#include <getopt.h>

#define MAX_RUNS 1000000

static const char usage[] =
	"usage: tracefs-run [-k] [-c COMMANDS]... [-m MOUNT] [-o FILE] [-r N] [-w FILE] [--] PROGRAM [ARGUMENT]...\n"
	"Runs the program, and prints its counters and times, and its hottest functions if it was sampled.\n"
	"  -c COMMANDS    control commands, applied on top of the default events\n"
	"  -k             keep the instance, and print its path\n"
	"  -m MOUNT       the mount to use (default: the first live tracefs mount, or else a private one)\n"
	"  -o FILE        write the table of counters to FILE instead of standard error\n"
	"  -r N           run it N times, and print the means and their spread\n"
	"  -w FILE        write a perf.data to FILE while it runs\n"
	"  -h, --help     print this summary\n"
	"  -V, --version  print the version\n"
	"Without -c, -k or -w it only counts. To count other events as cheaply: -c 'cpus any; count EVENTS'\n";

static _Noreturn void answer(const char *text)
{
	if (fputs(text, stdout) < 0 || fflush(stdout))
		err(OWN_FAILURE, "cannot write to standard output");
	exit(EXIT_SUCCESS);
}

static _Noreturn void refuse(void)
{
	fputs(usage, stderr);
	exit(OWN_FAILURE);
}

static long parse_runs(const char *text)
{
	char *end;
	long runs = strtol(text, &end, 10);

	if (*end || runs < 1 || runs > MAX_RUNS)
		errx(OWN_FAILURE, "-r takes a number of runs from 1 to %d, not '%s'", MAX_RUNS, text);
	return runs;
}

static const char *parse_data_path(const char *path)
{
	if (!*path)
		errx(OWN_FAILURE, "-w needs the name of a file");
	if (!strcmp(path, "-"))
		errx(OWN_FAILURE, "standard output is the program's; to pipe the recording, write -w >(COMMAND)");
	return path;
}

static void append_line(char **lines, const char *line)
{
	char *old SCOPED(text_free) = *lines;

	*lines = text_format("%s%s\n", old ? old : "", line);
}

void options_parse(int argc, char **argv, struct options *options)
{
	static const struct option names[] = { { "help", .val = 'h' }, { "version", .val = 'V' }, { 0 } };
	char *given SCOPED(text_free) = NULL;

	*options = (struct options){ .runs = 1 };
	/* getopt begins its messages with this. */
	argv[0] = program_invocation_short_name;
	for (int option; (option = getopt_long(argc, argv, "+c:hkm:o:r:Vw:", names, NULL)) != -1;) {
		switch (option) {
		case 'c':
			append_line(&given, optarg);
			break;
		case 'k':
			options->keep = true;
			break;
		case 'm':
			options->mount = *optarg ? optarg : NULL;
			break;
		case 'o':
			options->table = *optarg ? optarg : NULL;
			break;
		case 'r':
			options->runs = parse_runs(optarg);
			options->repeat = true;
			break;
		case 'w':
			options->data = parse_data_path(optarg);
			break;
		case 'h':
			answer(usage);
		case 'V':
			answer("tracefs-run " TRACEFS_VERSION "\n");
		default:
			refuse();
		}
	}
	if (optind >= argc)
		refuse();
	options->program = argv + optind;
	/* When only the totals can be seen, a profile, a trace and events for each CPU would just slow the program. */
	options->commands =
		text_format("target self; onexec on; %s\n%s",
			    given || options->keep || options->data ? "events" : "cpus any; count", given ? given : "");
}
