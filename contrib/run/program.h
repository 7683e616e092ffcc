/* Running the program once, and timing it. */
#pragma once

#include "contrib/run/mount.h"
#include "contrib/run/options.h"

#include <stdint.h>

struct times {
	uint64_t elapsed_ns, user_ns, system_ns;
};

struct outcome {
	bool ran, killed;
	int status; /* as a shell gives it */
	struct times times;
};

/* If the program could not be run, that has been explained. */
struct outcome program_run(const struct options *options, const struct mount *mount, const char *instance);
