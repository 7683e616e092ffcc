#include "fs/options.h"

#include "events.h"

#include <getopt.h>
#include <sys/mount.h>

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

bool source_is_live(const char *source)
{
	return !strcmp(source, "none") || !strcmp(source, "tracefs");
}

static int check_source(struct options *options, struct error *err)
{
	options->live = source_is_live(options->source);
	options->flags |= options->live ? 0 : MS_RDONLY;
	for (const struct mount_option *option = mount_options; option->name; option++)
		if (option->source == (options->live ? FOR_RECORDING : FOR_LIVE) && *text_of(options, option))
			return error_set(err, EINVAL, "%s= is for %s", option->name,
					 options->live ? "a recording, not for this machine"
						       : "this machine, not for a recording");
	return 0;
}

#define ATIME_FLAGS (MS_NOATIME | MS_RELATIME | MS_STRICTATIME)

/* The generic options that the kernel keeps for a mount. Of two that disagree, the later one holds. */
static bool set_flag(struct options *options, const char *name)
{
	static const struct {
		const char *name;
		unsigned long clears, sets;
	} flags[] = {
		{ "ro", 0, MS_RDONLY },
		{ "rw", MS_RDONLY, 0 },
		{ "noexec", 0, MS_NOEXEC },
		{ "exec", MS_NOEXEC, 0 },
		{ "nosymfollow", 0, MS_NOSYMFOLLOW },
		{ "symfollow", MS_NOSYMFOLLOW, 0 },
		{ "nodiratime", 0, MS_NODIRATIME },
		{ "diratime", MS_NODIRATIME, 0 },
		{ "noatime", ATIME_FLAGS, MS_NOATIME },
		{ "atime", MS_NOATIME, 0 },
		{ "relatime", MS_STRICTATIME, MS_RELATIME },
		{ "strictatime", ATIME_FLAGS, MS_STRICTATIME },
	};

	for (size_t i = 0; i < COUNT_OF(flags); i++) {
		if (strcmp(name, flags[i].name) != 0)
			continue;
		options->flags = (options->flags & ~flags[i].clears) | flags[i].sets;
		return true;
	}
	return false;
}

static bool set_context(struct options *options, const char *option)
{
	static const char *const names[COUNT_OF(options->contexts)] = { "context=", "fscontext=", "defcontext=",
									"rootcontext=" };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (!has_prefix(option, names[i]))
			continue;
		options->contexts[i] = option;
		return true;
	}
	return false;
}

/* The rest of what mount(8) and fstab pass to every filesystem. The mount is always nosuid and nodev. */
static bool is_ignored(const char *name)
{
	static const char *const generic[] = {
		"dev",     "suid",        "relatime", "auto",     "user",   "users",   "owner",    "defaults", "nofail",
		"_netdev", "strictatime", "lazytime", "sync",     "async",  "dirsync", "comment",  "subtype",  "fsname",
		"silent",  "loud",        "mand",     "iversion", "helper", "uhelper", "seclabel", "nogroup",
	};

	for (size_t i = 0; i < COUNT_OF(generic); i++)
		if (!strcmp(name, generic[i]) || (has_prefix(name, "no") && !strcmp(name + 2, generic[i])))
			return true;
	return has_prefix_nocase(name, "x-") || !*name;
}

/* For a remount, mount(8) repeats what the mount table shows, and FUSE shows these. */
static bool is_from_mount_table(const char *name)
{
	return !strcmp(name, "user_id") || !strcmp(name, "group_id") || !strcmp(name, "allow_other");
}

/* Like strsep at a comma, but not at one between double quotes, where an SELinux context has its own. */
static char *next_option(char **rest)
{
	char *option = *rest, *end = option;

	if (!option)
		return NULL;
	for (bool quoted = false; *end && (quoted || *end != ','); end++)
		quoted = *end == '"' ? !quoted && strchr(end + 1, '"') : quoted;
	*rest = *end ? end + 1 : NULL;
	*end = '\0';
	return option;
}

/* Sets `table_option` to the name of an option that only a remount may have. */
static int set_option(struct options *options, char *value, const char **table_option, struct error *err)
{
	if (set_context(options, value))
		return 0;
	const char *name = strsep(&value, "=");
	struct suggestions near = { .wanted = name };

	for (const struct mount_option *option = mount_options; option->name; option++) {
		suggestions_offer(&near, option->name);
		if (strcmp(option->name, name) != 0)
			continue;
		if (!value || !*value)
			return error_set(err, EINVAL, "the option %s needs a value: %s=%s", name, name, option->value);
		options->own_option = option->name;
		if (option->set)
			return option->set(options, value, err);
		*text_of(options, option) = value;
		return 0;
	}
	if (is_from_mount_table(name)) {
		*table_option = name;
		return 0;
	}
	if (!strcmp(name, "remount")) {
		options->action = options->action == ACTION_MOUNT ? ACTION_REMOUNT : options->action;
		return 0;
	}
	if (set_flag(options, name) || is_ignored(name))
		return 0;
	error_format(err, EINVAL, "unknown option '%.64s'", name);
	suggestions_append(&near, err);
	return -EINVAL;
}

int options_parse(int argc, char **argv, struct options *options, struct error *err)
{
	static const struct option longs[] = { { "help", 0, NULL, 'h' }, { "version", 0, NULL, 'V' }, { 0 } };
	const char *table_option = NULL;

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
		for (char *rest = flag == 'o' ? optarg : NULL, *option; (option = next_option(&rest));)
			if (set_option(options, option, &table_option, err))
				return error_result(err);
	}
	if (options->action == ACTION_HELP || options->action == ACTION_VERSION)
		return 0;
	if (table_option && options->action == ACTION_MOUNT)
		return error_set(err, EINVAL, "unknown option '%s'; group= and readers= let other users in",
				 table_option);
	if (argc - optind != 2)
		return error_set(err, EINVAL, "usage: tracefs [-f] SOURCE DIR [-o OPTIONS]; try --help");
	options->source = argv[optind];
	options->mountpoint = argv[optind + 1];
	return options->action == ACTION_MOUNT ? check_source(options, err) : 0;
}

void options_help(struct buf *out)
{
	buf_str(out, "Usage: tracefs [-f] SOURCE DIR [-o OPTION,...]\n"
		     "       mount -t fuse.tracefs SOURCE DIR [-o OPTION,...]\n"
		     "\n"
		     "Mounts each CPU's performance counters and hardware trace as files.\n"
		     "SOURCE is none or tracefs for this machine, else a perf.data file or a folder.\n"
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
