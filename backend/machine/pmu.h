/* The PMUs that sysfs lists, and their formats. */
#pragma once

#include "attr.h"
#include "files.h"
#include "text.h"

#define PMU_DEVICES "bus/event_source/devices"

struct pmu {
	char name[64];
	uint32_t type;
	bool core;
	bool masked; /* sysfs gives it a cpumask file, as it does for uncore PMUs */
	struct cpuset cpus;
};

typedef VEC(struct pmu) pmu_list;

int pmu_list_read(pmu_list *pmus);
void pmu_list_fini(pmu_list *pmus);
/* How many kinds of core have a PMU: 0 without hardware counters, and 2 or more on a hybrid or big.LITTLE. */
int pmu_core_kinds(const pmu_list *pmus);
/* Whether a name as written means this PMU: "imc" and "uncore_imc" both mean uncore_imc_0. */
bool pmu_answers_to(const char *pmu, const char *written);
int pmu_line(const char *pmu, const char *file, char *line, size_t size);
uint64_t pmu_number(const char *pmu, const char *file, int base);
/* Finds NAME in the PMU's format/ or events/, in any case, and gives its true spelling and its text. */
int pmu_lookup(const char *pmu, const char *folder, const char *name, char spelling[256], char text[512]);
bool pmu_has_event(const char *pmu, const char *name);
/* False for the files in events/ that only describe another event, such as NAME.scale and NAME.unit. */
bool pmu_is_event_file(const char *name);

/* Where a term's bits go, from a text like "config:0-7,32-35". */
struct format {
	unsigned word;
	uint64_t mask;
};

bool format_parse(const char *text, struct format *format);
/* Stores a value in the term's bits. Returns -ERANGE, and changes nothing, if it does not fit. */
int format_set(const struct format *format, uint64_t config[4], uint64_t value);
uint64_t format_get(const struct format *format, const uint64_t config[4]);
/* Where the named term's bits go. The mask is 0 if the PMU has no such term. */
struct format pmu_format(const char *pmu, const char *term);
