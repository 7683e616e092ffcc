/* mem:ADDRESS, a hardware breakpoint. */
#include "backend/events/resolve.h"

#include <ctype.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>

static int parse_access(const char *letters, uint32_t *type)
{
	*type = 0;
	for (; *letters; letters++) {
		int c = tolower((unsigned char)*letters);

		if (!strchr("rwx", c))
			return -EINVAL;
		*type |= c == 'r' ? HW_BREAKPOINT_R : c == 'w' ? HW_BREAKPOINT_W : HW_BREAKPOINT_X;
	}
	return !*type || (*type & HW_BREAKPOINT_X && *type != HW_BREAKPOINT_X) ? -EINVAL : 0;
}

int breakpoint_resolve(struct event *event, const char *spec, struct error *err)
{
	char copy[MAX_NAME_BYTES], *access = copy, *length, *address;
	uint32_t type = HW_BREAKPOINT_RW;
	uint64_t config[4] = { 0 };

	snprintf(copy, sizeof(copy), "%s", spec);
	length = strsep(&access, ":");
	address = strsep(&length, "/");
	if (!parse_u64(address, &config[1]) || (access && parse_access(access, &type)) ||
	    (length && (!parse_u64(length, &config[2]) || !config[2] || config[2] > 8)))
		return error_at(err, spec, EINVAL,
				"write a breakpoint as mem:ADDRESS[/BYTES][:r|w|rw|x], BYTES up to 8");
	/* The attr keeps bp_addr in config1 and bp_len in config2. */
	if (!length)
		config[2] = type == HW_BREAKPOINT_X ? sizeof(long) : config[1] & 1 ? 1 : config[1] & 2 ? 2 : 4;
	event->kind = EVENT_BREAKPOINT;
	event->attr.bp_type = type;
	return event_add_encoding(event, NULL, PERF_TYPE_BREAKPOINT, config, err);
}
