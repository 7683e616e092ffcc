#include "backend/machine/pmu.h"

#include "machine.h"

#include <stdio.h>
#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

int perf_open(union attr *attr, int pid, int cpu, int group_fd, unsigned long flags)
{
	int fd = (int)syscall(SYS_perf_event_open, attr, pid, cpu, group_fd, flags | PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int pmu_line(const char *pmu, const char *file, char *line, size_t size)
{
	return file_line(machine_sysfs(), line, size, PMU_DEVICES "/%s/%s", pmu, file);
}

uint64_t pmu_number(const char *pmu, const char *file, int base)
{
	int64_t value = 0;

	file_number(machine_sysfs(), base, &value, PMU_DEVICES "/%s/%s", pmu, file);
	return (uint64_t)value;
}

static bool read_cpus(struct pmu *pmu, const char *file)
{
	struct error err;
	char line[4096];

	return !pmu_line(pmu->name, file, line, sizeof(line)) && !cpuset_parse(&pmu->cpus, line, &err);
}

int pmu_list_read(pmu_list *pmus)
{
	SCOPED_NAMES(names);
	int result = dir_list(machine_sysfs(), &names, PMU_DEVICES);

	if (result && result != -ENOENT)
		return result;
	vec_each(name, &names) {
		struct pmu pmu = { .type = (uint32_t)pmu_number(*name, "type", 10) };

		snprintf(pmu.name, sizeof(pmu.name), "%s", *name);
		pmu.core = read_cpus(&pmu, "cpus");
		pmu.masked = !pmu.core && read_cpus(&pmu, "cpumask");
		if (!pmu.core && !pmu.masked)
			cpuset_fill(&pmu.cpus);
		pmu.core |= !strcmp(pmu.name, "cpu");
		if (!vec_push(pmus, pmu))
			return -ENOMEM;
	}
	return 0;
}

void pmu_list_fini(pmu_list *pmus)
{
	vec_fini(pmus);
}

int pmu_core_kinds(const pmu_list *pmus)
{
	int kinds = 0;

	vec_each(pmu, pmus)
		kinds += pmu->core;
	return kinds;
}

bool pmu_has_event(const char *pmu, const char *name)
{
	char terms[512];

	return !file_line(machine_sysfs(), terms, sizeof(terms), PMU_DEVICES "/%s/events/%s", pmu, name);
}

bool pmu_answers_to(const char *pmu, const char *written)
{
	const char *rest;

	if (has_prefix(pmu, "uncore_") && !has_prefix_nocase(written, "uncore_"))
		pmu += strlen("uncore_");
	if (!has_prefix_nocase(pmu, written))
		return false;
	rest = pmu + strlen(written);
	return !*rest || (rest[0] == '_' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

bool pmu_is_event_file(const char *name)
{
	static const char *const notes[] = { ".scale", ".unit", ".per-pkg", ".snapshot" };
	const char *dot = strrchr(name, '.');

	for (size_t i = 0; dot && i < COUNT_OF(notes); i++)
		if (!strcmp(dot, notes[i]))
			return false;
	return true;
}

int pmu_lookup(const char *pmu, const char *folder, const char *name, char spelling[256], char text[512])
{
	SCOPED_NAMES(names);
	int result = dir_list(machine_sysfs(), &names, PMU_DEVICES "/%s/%s", pmu, folder);

	if (result)
		return result;
	vec_each(found, &names) {
		if (!strcasecmp(*found, name) && pmu_is_event_file(name)) {
			snprintf(spelling, 256, "%s", *found);
			return file_line(machine_sysfs(), text, 512, PMU_DEVICES "/%s/%s/%s", pmu, folder, *found);
		}
	}
	return -ENOENT;
}

bool format_parse(const char *text, struct format *format)
{
	struct cpuset bits; /* a list of bits is written like a list of CPUs */
	struct error err;

	*format = (struct format){ 0 };
	if (!has_prefix(text, "config"))
		return false;
	text += strlen("config");
	if (*text >= '1' && *text <= '3')
		format->word = (unsigned)(*text++ - '0');
	if (*text != ':' || cpuset_parse(&bits, text + 1, &err) || cpuset_next(&bits, 64) >= 0)
		return false;
	format->mask = bits.bits[0];
	return format->mask;
}

int format_set(const struct format *format, uint64_t config[4], uint64_t value)
{
	uint64_t bits = 0;

	for (uint64_t mask = format->mask; mask; mask &= mask - 1, value >>= 1)
		bits |= value & 1 ? mask & -mask : 0;
	if (!value)
		config[format->word] = (config[format->word] & ~format->mask) | bits;
	return value ? -ERANGE : 0;
}

uint64_t format_get(const struct format *format, const uint64_t config[4])
{
	uint64_t value = 0, place = 1;

	for (uint64_t mask = format->mask; mask; mask &= mask - 1, place <<= 1)
		value |= config[format->word] & mask & -mask ? place : 0;
	return value;
}

struct format pmu_format(const char *pmu, const char *term)
{
	struct format format = { 0 };
	char text[128];

	if (!file_line(machine_sysfs(), text, sizeof(text), PMU_DEVICES "/%s/format/%s", pmu, term))
		format_parse(text, &format);
	return format;
}
