/*
 * Uprobes. Each is defined in the kernel's uprobe_events and then opened as a tracepoint.
 *
 * The uprobe PMU would need no definition, but its attr holds a pointer to the path, and the kernel follows that
 * pointer again in the target at each fork. The cost of our way is that a definition can outlive a daemon that is
 * killed; the next daemon removes it, in probes_sweep.
 */
#include "backend/events/resolve.h"
#include "backend/machine/elf_file.h"
#include "machine.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct probe {
	char name[128]; /* GROUP/NAME */
};

static int serial;

bool probes_exist(void)
{
	return __atomic_load_n(&serial, __ATOMIC_RELAXED);
}

/* Process ids repeat between namespaces, so a group's name has both. */
static void group_prefix(char prefix[48])
{
	struct stat namespace = { 0 };

	stat("/proc/self/ns/pid", &namespace);
	snprintf(prefix, 48, "tracefs_%x_", (unsigned)namespace.st_ino);
}

static int write_definition(const char *line)
{
	/* Without O_APPEND the kernel would drop everybody's probes. */
	int fd SCOPED(fd_close) = openat(machine_tracing(), "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);

	return fd < 0 || write(fd, line, strlen(line)) < 0 ? -errno : 0;
}

static void undefine(const char *name)
{
	char line[600];

	snprintf(line, sizeof(line), "-:%s\n", name);
	write_definition(line);
}

static int define(struct event *event, int fd, const char *symbol, uint64_t offset, bool on_return, struct error *err)
{
	char prefix[48], line[256], *slash;
	struct probe *probe = malloc(sizeof(*probe));
	int result;

	if (!probe)
		return error_oom(err);
	group_prefix(prefix);
	snprintf(probe->name, sizeof(probe->name), "%s%d/p%d_%.32s", prefix, getpid(),
		 __atomic_add_fetch(&serial, 1, __ATOMIC_RELAXED), symbol);
	slash = strchr(probe->name, '/');
	for (char *c = slash + 1; *c; c++)
		*c = isalnum((unsigned char)*c) ? *c : '_';
	/* The file is named by its descriptor, so that the probe is set in the same file whose symbols we read. */
	snprintf(line, sizeof(line), "%c:%s /proc/thread-self/fd/%d:0x%" PRIx64 "\n", on_return ? 'r' : 'p',
		 probe->name, fd, offset);
	result = write_definition(line);
	if (result) {
		free(probe);
		return error_at(err, event->text,
				result == -ENOENT  ? ENODEV
				: result == -EROFS ? EACCES
						   : -result,
				"the kernel's uprobe_events refused the probe: %s", strerror(-result));
	}
	event->probe = probe;
	snprintf(line, sizeof(line), "%.*s:%s", (int)(slash - probe->name), probe->name, slash + 1);
	return tracepoint_resolve(event, line, err);
}

int probe_resolve(struct event *event, const char *spec, bool on_return, struct error *err)
{
	char copy[MAX_NAME_BYTES], *displacement = copy, *path, *symbol;
	int fd SCOPED(fd_close) = -1;
	uint64_t offset, size, extra = 0;
	int result;

	snprintf(copy, sizeof(copy), "%s", spec);
	path = strsep(&displacement, ":");
	symbol = strsep(&displacement, "+");
	if (path[0] != '/' || !symbol || !*symbol || (displacement && !parse_u64(displacement, &extra)))
		return error_at(err, spec, EINVAL, "write a probe as uprobe:/FULL/PATH:SYMBOL[+BYTES]");
	if (machine_tracing() < 0)
		return tracing_unreachable(event->text, err);
	fd = elf_open_named(path, err);
	if (fd < 0)
		return fd;
	result = parse_u64(symbol, &offset) ? 0 : elf_locate_function(fd, path, symbol, &offset, &size, err);
	return result ? result : define(event, fd, symbol, offset + extra, on_return, err);
}

void probe_free(struct probe *probe)
{
	if (probe)
		undefine(probe->name);
	free(probe);
}

void probes_sweep(void)
{
	SCOPED_BUF(definitions);
	char prefix[48];

	group_prefix(prefix);
	if (machine_tracing() < 0 || file_read(machine_tracing(), &definitions, "uprobe_events"))
		return;
	for (char *rest = definitions.data, *line; (line = strsep(&rest, "\n")) && strlen(line) > 2;) {
		char *name = take_word(&line) + 2;
		pid_t owner = has_prefix(name, prefix) ? (pid_t)strtol(name + strlen(prefix), NULL, 10) : 0;

		if (owner > 0 && (owner == getpid() || (kill(owner, 0) && errno == ESRCH)))
			undefine(name);
	}
}
