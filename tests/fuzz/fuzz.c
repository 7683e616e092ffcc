#include "tests/fuzz/fuzz.h"

#include "backend/config/plan.h"
#include "budget.h"
#include "fs/script.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

void broken(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vdprintf(STDERR_FILENO, format, args);
	va_end(args);
	dprintf(STDERR_FILENO, "\n");
	abort();
}

/* The linker puts these in place of the daemon's own. */
int open_in_machine(int dir, const char *path, int flags, mode_t mode) __asm__("__wrap_user_open");
int open_no_event(void) __asm__("__wrap_perf_open");
void offer_no_name(void) __asm__("__wrap_pfm_visit");

int recording_fd = -1;

int open_in_machine(int dir, const char *path, int flags, mode_t mode)
{
	struct open_how how = { .flags = (unsigned)flags & (O_PATH | O_DIRECTORY), .resolve = RESOLVE_IN_ROOT };
	int fd = strcmp(path, RECORDING_PATH) != 0 ? (int)syscall(SYS_openat2, machine_sysfs(), path, &how, sizeof(how))
						   : dup(recording_fd);

	(void)dir;
	(void)mode;
	return fd < 0 ? -errno : fd;
}

int open_no_event(void)
{
	return -ENOENT;
}

/* Comparing each unknown name with all of libpfm4's would take nearly all the time. */
void offer_no_name(void)
{
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *machine = getenv("FUZZ_MACHINE");
	struct error err;

	(void)argc;
	(void)argv;
	/* With no tracepoints there, the daemon would turn to the kernel's. */
	require(machine && !chdir(machine) && !access("kernel/tracing/events", R_OK) &&
			access("kernel/tracing/uprobe_events", F_OK),
		"FUZZ_MACHINE must name a folder that tests/fuzz/make-machine made");
	require(!machine_init(".", &err), "%s", err.text);
	budget_init(GIB);
	return 0;
}

int explained(int result, const struct error *err)
{
	require(!result || (result < 0 && result == -err->code && err->text[0]),
		"the result %d comes with errno %d and '%s'", result, err->code, err->text);
	return result;
}

int parse_script(const char *text, size_t size, int cpu, struct change *change, struct error *err)
{
	SCOPED_BUF(culprit);

	*change = (struct change){ 0 };
	*err = (struct error){ 0 };
	config_init(&change->config);
	return explained(script_parse(text, size, &(struct origin){ cpu, getpid() }, change, &culprit, err), err);
}

void plan_config(const struct config *config)
{
	struct cpu_map cpus;
	struct plan_input input = { config, &cpus, .kernel_allowed = true, .max_sample_rate = 100000 };
	group_plans plans SCOPED(group_plans_fini) = { 0 };
	struct error err = { 0 };

	machine_cpus(&cpus);
	config_active_cpus(config, &cpus.known, &input.active);
	explained(plan_make(&input, &plans, &err), &err);
}
