/* An open file. Each kind answers every request that it is given exactly once, now or later. */
#pragma once

#define FUSE_USE_VERSION 312

#include "credentials.h"
#include "fs/tree.h"
#include "resident.h"

#include <fuse_lowlevel.h>

#define MAX_READERS 4096

struct handle;

struct handle_ops {
	void (*read)(struct handle *handle, fuse_req_t request, size_t size, uint64_t offset, bool nonblocking);
	/* These three may be NULL. The first two give 0 or -errno; poll owns `notify`, which may be NULL. */
	int (*write)(struct handle *handle, fuse_req_t request, const char *bytes, size_t size);
	int (*flush)(struct handle *handle, fuse_req_t request);
	unsigned (*poll)(struct handle *handle, struct fuse_pollhandle *notify);
	void (*release)(struct handle *handle);
};

struct handle {
	const struct handle_ops *ops;
	struct node node;
	struct credentials user;        /* who opened it */
	struct handle *previous, *next; /* among all that are open */
};

/* Each returns 0 or -errno. On success the handle takes over the node's references. */
int text_handle_open(struct node *node, struct handle **handle, struct error *err);
int blob_handle_open(struct node *node, struct handle **handle, struct error *err);
int stream_handle_open(struct node *node, fuse_req_t request, struct handle **handle, struct error *err);
int folder_handle_open(struct node *node, fuse_req_t request, struct handle **handle);

void handle_release(struct handle *handle);
/* The kernel drops the releases that are still queued at an unmount. Call when no request can come any more. */
void handles_release_all(void);

/* Calls `visit` for each open file, newest first, until it returns true. None is released meanwhile. */
void handles_search(bool (*visit)(struct handle *handle, void *context), void *context);

void handle_init(struct handle *handle, const struct handle_ops *ops, struct node *node);
/* The rank at which an open file asks for memory. */
enum resident_rank node_rank(const struct node *node);
/* Says in error_log why a read has failed. */
void handle_log(const struct handle *handle, const struct error *err);
/* Says in error_log that memory= has ended a read. */
void handle_log_no_memory(const struct handle *handle);
/* Replies with the part of `text` that a read asks for. */
void reply_part(fuse_req_t request, const struct buf *text, size_t size, uint64_t offset);
/* Stores the poll handle for a later poll_wake, in place of any earlier one. */
void poll_remember(struct fuse_pollhandle **kept, struct fuse_pollhandle *notify);
void poll_wake(struct fuse_pollhandle **kept);

/* How many streams are open, and a number that grows while any is being read. */
size_t streams_open(uint64_t *progress);

extern const struct fuse_lowlevel_ops operations;
