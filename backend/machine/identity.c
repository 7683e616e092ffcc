/* The machine's names, as capabilities and perf.data give them. */
#include "files.h"
#include "machine.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

static struct machine_identity identity;

static const char *copy_value(char *out, size_t size, const char *text, const char *key)
{
	const char *value = keyed_value(text, key);

	snprintf(out, size, "%.*s", value ? (int)strcspn(value, "\n") : 0, value ? value : "");
	return out;
}

static void read_identity(void)
{
	char cpuinfo[8192], vendor[32], family[16], model[16], stepping[16];
	struct utsname names = { 0 };

	uname(&names);
	snprintf(identity.host, sizeof(identity.host), "%s", names.nodename);
	snprintf(identity.release, sizeof(identity.release), "%s", names.release);
	snprintf(identity.arch, sizeof(identity.arch), "%s", names.machine);
	identity.memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * machine_page_size();
	/* The first CPU's part is enough, and the whole file is slow on a large machine. */
	file_line(AT_FDCWD, cpuinfo, sizeof(cpuinfo), "/proc/cpuinfo");
	identity.virtual_machine = strstr(cpuinfo, " hypervisor");
	if (*copy_value(vendor, sizeof(vendor), cpuinfo, "vendor_id"))
		snprintf(identity.cpuid, sizeof(identity.cpuid), "%s,%s,%s,%s", vendor,
			 copy_value(family, sizeof(family), cpuinfo, "cpu family"),
			 copy_value(model, sizeof(model), cpuinfo, "model"),
			 copy_value(stepping, sizeof(stepping), cpuinfo, "stepping"));
	else
		file_line(machine_sysfs(), identity.cpuid, sizeof(identity.cpuid),
			  "devices/system/cpu/cpu0/regs/identification/midr_el1");
	if (!*copy_value(identity.model, sizeof(identity.model), cpuinfo, "model name"))
		snprintf(identity.model, sizeof(identity.model), "%.24s %s", identity.arch, identity.cpuid);
}

const struct machine_identity *machine_identity(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_identity);
	return &identity;
}
