#include "fs/options.h"

#include "events.h"

#include <getopt.h>

#define MAX_LOOPS_OPTION 64

static int set_memory(struct options *options, const char *value, struct error *err)
{
	if (parse_size(value, &options->memory_bytes, err))
		return error_result(err);
	return options->memory_bytes ? 0 : error_set(err, EINVAL, "memory= cannot be 0");
}

static int set_engine(struct options *options, const char *value, struct error *err)
{
	options->engine = !strcmp(value, "epoll") ? ENGINE_EPOLL : ENGINE_IO_URING;
	if (options->engine == ENGINE_IO_URING && strcmp(value, "io_uring") != 0)
		return error_set(err, EINVAL, "engine= takes io_uring or epoll, not '%.64s'", value);
	return 0;
}

static int set_loops(struct options *options, const char *value, struct error *err)
{
	uint64_t count;

	if (!parse_u64(value, &count) || !count || count > MAX_LOOPS_OPTION)
		return error_set(err, EINVAL, "loops= takes a number from 1 to %d", MAX_LOOPS_OPTION);
	options->loops = (int)count;
	return 0;
}

struct mount_option {
	const char *name, *value, *help;
	enum { FOR_ANY, FOR_LIVE, FOR_RECORDING } source;
	/* Either this parses it, or it is text that goes to `field`, an offset in struct options. */
	int (*set)(struct options *options, const char *value, struct error *err);
	size_t field;
};

#define TEXT(member) .field = offsetof(struct options, member)

/* Ended by a NULL name. */
static const struct mount_option mount_options[] = {
	{ "group", "NAME", "that group may read and control", TEXT(group) },
	{ "readers", "NAME", "that group may read counters, stats, status and metrics.prom", TEXT(readers) },
	{ "config", "FILE", "control commands to apply at mount", FOR_LIVE, TEXT(config) },
	{ "memory", "SIZE", "cap on rings, backlogs and snapshots (default: a quarter of RAM)", .set = set_memory },
	{ "spool", "DIR", "the only place where the daemon writes files", FOR_LIVE, TEXT(spool) },
	{ "symfs", "DIR", "where a recording's executables are", FOR_RECORDING, TEXT(symfs) },
	{ "kallsyms", "FILE", "a recording's kernel symbols", FOR_RECORDING, TEXT(kallsyms) },
	{ "event", "NAME", "the event of a recording that the summaries show", FOR_RECORDING, TEXT(event) },
	{ "sysfs", "DIR", "the host's /sys, when in a container", TEXT(sysfs) },
	{ "engine", "io_uring|epoll", "how to wait for the rings (default: io_uring where allowed)",
	  .set = set_engine },
	{ "loops", "N", "drain threads (default: one for 32 CPUs)", .set = set_loops },
	{ 0 },
};

static const char **text_of(struct options *options, const struct mount_option *option)
{
	return (const char **)(void *)((char *)options + option->field);
}

static int check_source(struct options *options, struct error *err)
{
	options->live = !strcmp(options->source, "none") || !strcmp(options->source, "tracefs");
	options->read_only |= !options->live;
	for (const struct mount_option *option = mount_options; option->name; option++)
		if (option->source == (options->live ? FOR_RECORDING : FOR_LIVE) && *text_of(options, option))
			return error_set(err, EINVAL, "%s= is for %s", option->name,
					 options->live ? "a recording, not for this machine"
						       : "this machine, not for a recording");
	return 0;
}

/* What mount(8) and fstab pass to every filesystem. The mount is always nosuid and nodev. */
static bool is_generic(const char *name)
{
	static const char *const generic[] = {
		"rw",      "dev",     "suid",     "exec",   "atime",   "diratime",    "relatime", "auto",     "user",
		"users",   "owner",   "defaults", "nofail", "_netdev", "strictatime", "lazytime", "sync",     "async",
		"dirsync", "comment", "subtype",  "fsname", "silent",  "loud",        "mand",     "iversion",
	};

	for (size_t i = 0; i < COUNT_OF(generic); i++)
		if (!strcmp(name, generic[i]) || (has_prefix(name, "no") && !strcmp(name + 2, generic[i])))
			return true;
	return has_prefix_nocase(name, "x-") || !*name;
}

static int set_option(struct options *options, char *value, struct error *err)
{
	const char *name = strsep(&value, "=");
	struct suggestions near = { .wanted = name };

	for (const struct mount_option *option = mount_options; option->name; option++) {
		suggestions_offer(&near, option->name);
		if (strcmp(option->name, name) != 0)
			continue;
		if (!value || !*value)
			return error_set(err, EINVAL, "the option %s needs a value: %s=%s", name, name, option->value);
		if (option->set)
			return option->set(options, value, err);
		*text_of(options, option) = value;
		return 0;
	}
	options->read_only = !strcmp(name, "ro") || (options->read_only && strcmp(name, "rw") != 0);
	if (!strcmp(name, "ro") || is_generic(name))
		return 0;
	error_format(err, EINVAL, "unknown option '%.64s'", name);
	suggestions_append(&near, err);
	return -EINVAL;
}

int options_parse(int argc, char **argv, struct options *options, struct error *err)
{
	static const struct option longs[] = { { "help", 0, NULL, 'h' }, { "version", 0, NULL, 'V' }, { 0 } };

	*options = (struct options){ .sysfs = "/sys" };
	opterr = 0;
	optind = 0;
	/* mount(8) may add -n, -s or -v. */
	for (int flag; (flag = getopt_long(argc, argv, "fo:hVnsv", longs, NULL)) != -1;) {
		if (flag == '?')
			return error_set(err, EINVAL, "cannot use '%.64s'; try --help", argv[optind - 1]);
		options->foreground |= flag == 'f';
		if (flag == 'h' || flag == 'V')
			options->action = flag == 'h' ? ACTION_HELP : ACTION_VERSION;
		for (char *rest = flag == 'o' ? optarg : NULL, *option; (option = strsep(&rest, ","));)
			if (set_option(options, option, err))
				return error_result(err);
	}
	if (options->action != ACTION_MOUNT)
		return 0;
	if (argc - optind != 2)
		return error_set(err, EINVAL, "usage: tracefs [-f] SOURCE DIR [-o OPTIONS]; try --help");
	options->source = argv[optind];
	options->mountpoint = argv[optind + 1];
	return check_source(options, err);
}

void options_help(struct buf *out)
{
	buf_str(out, "Usage: tracefs [-f] SOURCE DIR [-o OPTION,...]\n"
		     "       mount -t fuse.tracefs SOURCE DIR [-o OPTION,...]\n"
		     "\n"
		     "Mounts each CPU's performance counters and hardware trace as files.\n"
		     "SOURCE is none or tracefs for this machine, else a perf.data file.\n"
		     "\n"
		     "  -f             stay in the foreground\n"
		     "  -h, --help     print this text\n"
		     "  -V, --version  print the version\n"
		     "\n"
		     "Options:\n");
	for (const struct mount_option *option = mount_options; option->name; option++)
		buf_printf(out, "  %s=%-*s %s\n", option->name, (int)(21 - strlen(option->name)), option->value,
			   option->help);
	buf_str(out, "\nThen read DIR/README. The manuals are tracefs(8) and tracefs(5).\n");
}
