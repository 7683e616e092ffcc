/*
 * Wraps a tracer's bytes and their sideband in a pipe-format perf.data, with one tick to the nanosecond.
 *
 *	wrap-trace pt|pt-untimed|bts|spe STEP...
 *
 *	time=N, cpu=N, pid=N  stamp what follows; pid=N also switches to that process
 *	maps=FILE             map the code that a /proc/PID/maps lists; the vDSO is the file "vdso" beside it
 *	                      (the kernel's own, [kernel.kallsyms], is mapped by pid=4294967295)
 *	vdso=HEX              from now on the vDSO is mapped as [vdso], with this build id
 *	exec=NAME             the process becomes another program
 *	trace=FILE            a piece of trace; a TSC right after a PSB is moved on by the present time
 *	truncated             trace was lost after the last piece
 */
#include <err.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PMU_TYPE 8
#define PSB_AND_TSC "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202\31"
#define WORDS(...) (const uint64_t[]){ __VA_ARGS__ }, sizeof((const uint64_t[]){ __VA_ARGS__ })

enum { ATTR = 64, AUXTRACE_INFO = 70, AUXTRACE = 71, TIME_CONV = 79 };

static uint64_t now = 1, cpu, task, offsets[2];
static const char *vdso_id;

static void put_flagged(uint32_t type, uint16_t misc, const void *body, size_t size)
{
	uint64_t trailer[] = { task, now, cpu, 1 };
	size_t extra = type < ATTR ? sizeof(trailer) : 0;
	struct perf_event_header header = { type, PERF_RECORD_MISC_USER | misc,
					    (uint16_t)(sizeof(header) + size + extra) };

	fwrite(&header, sizeof(header), 1, stdout);
	fwrite(body, 1, size, stdout);
	fwrite(trailer, 1, extra, stdout);
}

static void put_record(uint32_t type, const void *body, size_t size)
{
	put_flagged(type, 0, body, size);
}

static void put_preamble(const char *tracer)
{
	struct perf_event_attr attr = { .type = PMU_TYPE,
					.size = PERF_ATTR_SIZE_VER7,
					.config = strcmp(tracer, "pt-untimed") ? 0x400 : 0,
					.sample_id_all = 1,
					.context_switch = 1,
					.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
						       PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER };
	uint64_t body[PERF_ATTR_SIZE_VER7 / 8 + 1] = { [PERF_ATTR_SIZE_VER7 / 8] = 1 };

	fwrite("PERFILE2\20\0\0\0\0\0\0", 16, 1, stdout);
	memcpy(body, &attr, PERF_ATTR_SIZE_VER7);
	put_record(ATTR, body, sizeof(body));
	put_record(TIME_CONV, WORDS(0, 1, 0));
	if (!strncmp(tracer, "pt", 2))
		put_record(AUXTRACE_INFO, WORDS(1, PMU_TYPE, 0, 1, 0, 1, 0x400, 0x800, 2, 0, 1));
	else if (!strcmp(tracer, "bts"))
		put_record(AUXTRACE_INFO, WORDS(2, PMU_TYPE, 0, 1, 0, 1, 0));
	else
		put_record(AUXTRACE_INFO, WORDS(4, PMU_TYPE, 1));
}

static FILE *open_input(const char *path)
{
	FILE *file = fopen(path, "r");

	if (!file)
		err(1, "%s", path);
	return file;
}

static void put_vdso(uint64_t start, uint64_t length)
{
	struct {
		uint64_t task, start, length, offset;
		uint8_t id_size, reserved[3], id[20];
		uint32_t protection, flags;
		char path[64];
	} map = { task, start, length, .protection = 5, .path = "[vdso]" };

	for (const char *hex = vdso_id; hex[0] && hex[1] && map.id_size < sizeof(map.id); hex += 2)
		map.id[map.id_size++] = (uint8_t)strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16);
	put_flagged(PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID, &map, sizeof(map));
}

static void put_exec(const char *name)
{
	struct {
		uint64_t task;
		char name[32];
	} comm = { task, "" };

	snprintf(comm.name, sizeof(comm.name), "%.15s", name);
	put_flagged(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, &comm, sizeof(comm));
}

static void put_maps(const char *path)
{
	FILE *file = open_input(path);
	char line[512], *rest;

	while (fgets(line, sizeof(line), file)) {
		struct {
			uint64_t task, start, length, offset;
			char path[512];
		} map = { task, strtoull(line, &rest, 16), 0, 0, "//anon" };

		map.length = strtoull(rest + 1, &rest, 16) - map.start;
		map.offset = strtoull(rest + strlen(" r-xp"), NULL, 16);
		line[strcspn(line, "\n")] = 0;
		if (strstr(line, "[vdso]"))
			snprintf(map.path, sizeof(map.path), "%.*svdso", (int)(strlen(path) - strlen("maps")), path);
		else if (strstr(line, "[kernel"))
			snprintf(map.path, sizeof(map.path), "%s", strstr(line, "[kernel"));
		else if (strchr(line, '/'))
			snprintf(map.path, sizeof(map.path), "%s", strchr(line, '/'));
		if (vdso_id && strstr(line, "[vdso]"))
			put_vdso(map.start, map.length);
		else if (rest[3] == 'x' && !strstr(line, "[vsyscall]"))
			put_record(PERF_RECORD_MMAP, &map, sizeof(map));
	}
	fclose(file);
}

static void put_trace(const char *path)
{
	static char bytes[(1 << 22) + 16];
	FILE *file = open_input(path);
	size_t size = fread(bytes, 1, sizeof(bytes) - 16, file), padded = (size + 7) / 8 * 8;

	fclose(file);
	memset(bytes + size, 0, 16);
	for (char *at = bytes; (at = memmem(at, size - (size_t)(at - bytes), PSB_AND_TSC, strlen(PSB_AND_TSC)));) {
		uint64_t tsc;

		at += strlen(PSB_AND_TSC);
		memcpy(&tsc, at, sizeof(tsc));
		tsc += now;
		memcpy(at, &tsc, sizeof(tsc));
	}
	put_record(AUXTRACE, WORDS(padded, offsets[cpu], now, cpu | (uint64_t)UINT32_MAX << 32, cpu));
	fwrite(bytes, 1, padded, stdout);
	offsets[cpu] += size;
}

static void take_step(const char *step)
{
	const char *value = strchr(step, '=') ? strchr(step, '=') + 1 : "";
	uint64_t number = strtoull(value, NULL, 0);

	if (!strncmp(step, "time=", 5)) {
		now = number;
	} else if (!strncmp(step, "cpu=", 4) && number < 2) {
		cpu = number;
	} else if (!strncmp(step, "pid=", 4)) {
		task = number << 32 | number;
		put_record(PERF_RECORD_SWITCH, "", 0);
	} else if (!strncmp(step, "maps=", 5)) {
		put_maps(value);
	} else if (!strncmp(step, "vdso=", 5)) {
		vdso_id = value;
	} else if (!strncmp(step, "exec=", 5)) {
		put_exec(value);
	} else if (!strncmp(step, "trace=", 6)) {
		put_trace(value);
	} else if (!strcmp(step, "truncated")) {
		put_record(PERF_RECORD_AUX, WORDS(offsets[cpu], 0, PERF_AUX_FLAG_TRUNCATED));
	} else {
		errx(2, "unknown step: %s", step);
	}
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: wrap-trace pt|pt-untimed|bts|spe STEP...");
	put_preamble(argv[1]);
	for (int i = 2; i < argc; i++)
		take_step(argv[i]);
	return fflush(stdout) != 0;
}
