/*
 * Uprobes. Each is defined in the kernel's uprobe_events and then opened as a tracepoint.
 *
 * The uprobe PMU would need no definition, but its attr holds a pointer to the path, and the kernel follows that
 * pointer again in the target at each fork. The cost of our way is that a definition can outlive a daemon that is
 * killed; the next daemon removes it, in probes_sweep.
 */
#include "backend/base/map.h"
#include "backend/events/resolve.h"
#include "backend/machine/elf_file.h"
#include "backend/machine/function_search.h"
#include "errand.h"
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

/* What the errand that opens the file needs, and what it gives back. */
struct placing {
	char path[MAX_NAME_BYTES], symbol[MAX_NAME_BYTES], text[MAX_NAME_BYTES];
	uint64_t extra;
	bool on_return;
	struct probe *probe; /* NULL after a failure */
	struct error err;
};

/* Definitions that have one name are one event to the kernel, so all the functions count together. */
static void define(struct placing *placing, int fd, const struct found_function *functions, size_t count)
{
	char prefix[48], line[256], *slash;
	struct probe *probe = malloc(sizeof(*probe));
	int result = 0;

	if (!probe) {
		(void)error_oom(&placing->err);
		return;
	}
	group_prefix(prefix);
	snprintf(probe->name, sizeof(probe->name), "%s%d/p%d_%.32s", prefix, getpid(),
		 __atomic_add_fetch(&serial, 1, __ATOMIC_RELAXED), placing->symbol);
	slash = strchr(probe->name, '/');
	for (char *c = slash + 1; *c; c++)
		*c = isalnum((unsigned char)*c) ? *c : '_';
	/* The file is named by its descriptor, so that the probe is set in the same file whose symbols we read. */
	for (size_t i = 0; i < count && !result; i++) {
		snprintf(line, sizeof(line), "%c:%s /proc/thread-self/fd/%d:0x%" PRIx64 "\n",
			 placing->on_return ? 'r' : 'p', probe->name, fd, functions[i].offset + placing->extra);
		result = write_definition(line);
	}
	if (result) {
		probe_free(probe);
		(void)error_at(&placing->err, placing->text,
			       result == -ENOENT  ? ENODEV
			       : result == -EROFS ? EACCES
						  : -result,
			       "the kernel's uprobe_events refused the probe: %s", strerror(-result));
		return;
	}
	placing->probe = probe;
}

static void place(void *data)
{
	struct placing *placing = data;
	int fd SCOPED(fd_close) = elf_open_named(placing->path, &placing->err);
	found_list found SCOPED(found_list_fini) = { 0 };
	struct found_function by_offset = { 0 };

	if (fd < 0)
		return;
	if (parse_u64(placing->symbol, &by_offset.offset))
		define(placing, fd, &by_offset, 1);
	else if (!functions_find(fd, placing->path, placing->symbol, &found, &placing->err) &&
		 !(placing->extra && functions_require_one(&found, placing->symbol, "+BYTES", &placing->err)))
		define(placing, fd, found.items, found.count);
}

static void unplace(void *data)
{
	probe_free(((struct placing *)data)->probe);
}

int probe_resolve(struct event *event, const char *spec, bool on_return, struct error *err)
{
	char copy[MAX_NAME_BYTES], *displacement = copy, *path, *symbol;
	struct placing placing = { .on_return = on_return };
	int result;

	snprintf(copy, sizeof(copy), "%s", spec);
	path = strsep(&displacement, ":");
	symbol = displacement;
	displacement = symbol ? symbol + probe_function_length(symbol) : NULL;
	strsep(&displacement, "+");
	if (path[0] != '/' || !symbol || !*symbol || (displacement && !parse_u64(displacement, &placing.extra)))
		return error_at(err, spec, EINVAL, "write a probe as uprobe:/FULL/PATH:SYMBOL[+BYTES]");
	if (machine_tracing() < 0)
		return tracing_unreachable(event->text, err);
	snprintf(placing.path, sizeof(placing.path), "%s", path);
	snprintf(placing.symbol, sizeof(placing.symbol), "%s", symbol);
	snprintf(placing.text, sizeof(placing.text), "%s", event->text);
	result = errand_run(&(struct errand){ place, unplace, .key = hash_bytes(path, strlen(path), 0) }, &placing,
			    sizeof(placing));
	if (result)
		return errand_explain(result, path, err);
	if (!placing.probe) {
		*err = placing.err;
		return error_result(err);
	}
	event->probe = placing.probe;
	snprintf(copy, sizeof(copy), "%s", placing.probe->name);
	copy[strcspn(copy, "/")] = ':';
	return tracepoint_resolve(event, copy, err);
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
