/* What is written to one open control file, cut into scripts. One thread at a time. */
#pragma once

#include "fs/handle.h"

/* All zeros is a new one. */
struct control_writer {
	struct buf tail; /* the start of a line that a later write finishes */
	bool refused;
};

/* Each gives 0 or -errno. */
int control_write(struct control_writer *writer, const struct handle *handle, fuse_req_t request, const char *bytes,
		  size_t size);
int control_flush(struct control_writer *writer, const struct handle *handle, fuse_req_t request);
