/* The size of a table or a summary, which is known only once all of it has been made. */
#pragma once

#include "fs/handle.h"

/* How much is made before the answer. A size that is still unknown then shows as 0. */
enum size_effort {
	SIZE_IF_SMALL, /* what the first read would have made anyway */
	SIZE_FOR_SEEK, /* all of it, for the kernel itself */
	SIZE_EXACT,    /* all of it; of a live table, all that has been recorded so far */
};

/* What stream_size.c knows of an open stream. The first three are atomic. */
struct size_state {
	uint64_t size; /* or 0 */
	bool has_read;
	unsigned questions;
	pid_t opener; /* a thread */
	uid_t uid;
};

/* Answers a getattr, now or later. `handle` is the open file that the kernel named, or NULL. */
void stream_size_reply(fuse_req_t request, const struct node *node, const struct stat *status, struct handle *handle);
void reply_size(fuse_req_t request, const struct stat *status, uint64_t size);

/* These two are stream_handle.c's. The second answers the request later, with reply_size or an error. */
struct size_state *stream_size_state(struct handle *handle);
void stream_measure(struct handle *handle, fuse_req_t request, const struct stat *status, enum size_effort effort);
