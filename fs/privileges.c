#include "fs/privileges.h"

#include "credentials.h"

#include <linux/capability.h>

#define CAPABILITY(name) ((uint64_t)1 << CAP_##name)

int privileges_reduce(const struct options *options, bool mounted, struct error *err)
{
	uint64_t kept = options->group ? CAPABILITY(SETUID) | CAPABILITY(SETGID) : 0;

	/*
	 * To mount, to read what root names, and to see kernel addresses. Later also for uprobes, map_files and the
	 * unmount.
	 */
	if (options->live || !mounted)
		kept |= CAPABILITY(SYS_ADMIN) | CAPABILITY(DAC_READ_SEARCH) | CAPABILITY(SYSLOG);
	/* Events; rings; other users' mappings; kernel code; the drain's priority. */
	if (options->live)
		kept |= CAPABILITY(PERFMON) | CAPABILITY(IPC_LOCK) | CAPABILITY(SYS_PTRACE) | CAPABILITY(SYS_RAWIO) |
			CAPABILITY(SYS_NICE);
	if (options->spool)
		kept |= CAPABILITY(DAC_OVERRIDE);
	int result = capabilities_keep(kept);

	return result ? error_set(err, -result, "cannot drop capabilities: %s", strerror(-result)) : 0;
}
