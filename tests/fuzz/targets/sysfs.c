/* The input's lines become the files of two PMUs, whose events are then resolved and planned. */
#include "tests/fuzz/fuzz.h"

#include "backend/machine/pmu.h"
#include "machine.h"

#include <fcntl.h>
#include <unistd.h>

static const char *const files[] = {
	"odd/format/a",
	"odd/format/b",
	"odd/events/e",
	"odd/events/e.scale",
	"odd/events/e.unit",
	"odd/cpumask",
	"odd/type",
	"intel_pt/format/psb_period",
	"intel_pt/format/mtc",
	"intel_pt/caps/psb_periods",
	"intel_pt/caps/mtc_periods",
};

static const char *const scripts[] = { "odd/a=1,b=0x1f/", "odd/e/", "intel_pt/psb_period=3/u" };

static void put_file(const char *name, const char *text)
{
	SCOPED_BUF(path);
	int fd SCOPED(fd_close) = -1;

	buf_printf(&path, PMU_DEVICES "/%s", name);
	fd = openat(machine_sysfs(), buf_text(&path), O_WRONLY | O_CLOEXEC);
	require(write(fd, text, strlen(text)) >= 0 && !ftruncate(fd, (off_t)strlen(text)), "cannot write %s", name);
}

static void require_value_kept(const char *text, uint64_t value)
{
	uint64_t config[4] = { 0 };
	struct format format;

	if (!format_parse(text, &format))
		return;
	value >>= 64 - __builtin_popcountll(format.mask);
	require(!format_set(&format, config, value) && format_get(&format, config) == value &&
			!(config[format.word] & ~format.mask),
		"%s does not hold a value of its width", text);
}

static void require_cpus_kept(const char *text)
{
	struct cpuset cpus, again;
	struct error err = { 0 };
	SCOPED_BUF(printed);

	if (explained(cpuset_parse(&cpus, text, &err), &err))
		return;
	cpuset_print(&cpus, &printed);
	require(!cpuset_parse(&again, buf_text(&printed), &err) && cpuset_equal(&cpus, &again), "%s is printed as %s",
		text, printed.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	SCOPED_BUF(text);
	char *rest;

	buf_add(&text, bytes, size);
	buf_text(&text);
	rest = text.data;
	for (size_t i = 0; i < COUNT_OF(files); i++) {
		const char *line = rest ? strsep(&rest, "\n") : "";

		put_file(files[i], line);
		require_value_kept(line, 0x9e3779b97f4a7c15 * size);
		require_cpus_kept(line);
	}
	for (size_t i = 0; i < COUNT_OF(scripts); i++) {
		struct change change;
		struct error err;

		if (!parse_script(scripts[i], strlen(scripts[i]), ALL_CPUS, &change, &err))
			plan_config(&change.config);
		config_fini(&change.config);
	}
	return 0;
}
