/* What the kinds of open file share, and the simplest kind: a frozen file. */
#include "fs/handle.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct handle all = { .previous = &all, .next = &all };

void handle_init(struct handle *handle, const struct handle_ops *ops, struct node *node)
{
	GUARD(&lock);
	*handle = (struct handle){ ops, *node, *acting_user(), &all, all.next };
	all.next->previous = handle;
	all.next = handle;
	node->scene = NULL;
}

void handle_release(struct handle *handle)
{
	pthread_mutex_lock(&lock);
	handle->previous->next = handle->next;
	handle->next->previous = handle->previous;
	pthread_mutex_unlock(&lock);
	handle->ops->release(handle);
}

void handles_release_all(void)
{
	while (all.next != &all)
		handle_release(all.next);
}

void reply_part(fuse_req_t request, const struct buf *text, size_t size, uint64_t offset)
{
	if (text->failed)
		fuse_reply_err(request, ENOMEM);
	else if (offset >= text->size)
		fuse_reply_buf(request, NULL, 0);
	else
		fuse_reply_buf(request, text->data + offset, min_u64(size, text->size - offset));
}

void poll_remember(struct fuse_pollhandle **kept, struct fuse_pollhandle *notify)
{
	if (notify && *kept)
		fuse_pollhandle_destroy(*kept);
	*kept = notify ? notify : *kept;
}

void poll_wake(struct fuse_pollhandle **kept)
{
	if (!*kept)
		return;
	fuse_lowlevel_notify_poll(*kept);
	fuse_pollhandle_destroy(*kept);
	*kept = NULL;
}

struct blob_handle {
	struct handle handle;
	const struct blob *blob; /* the scene's */
};

static void blob_handle_read(struct handle *handle, fuse_req_t request, size_t size, uint64_t offset, bool nonblocking)
{
	SCOPED_BUF(bytes);
	int result = blob_read(CONTAINER_OF(handle, struct blob_handle, handle)->blob, offset, size, &bytes);

	(void)nonblocking;
	if (result)
		fuse_reply_err(request, -result);
	else
		reply_part(request, &bytes, size, 0);
}

static void blob_handle_release(struct handle *handle)
{
	node_fini(&handle->node);
	free(CONTAINER_OF(handle, struct blob_handle, handle));
}

int blob_handle_open(struct node *node, struct handle **handle, struct error *err)
{
	static const struct handle_ops ops = { .read = blob_handle_read, .release = blob_handle_release };
	struct blob_handle *file = malloc(sizeof(*file));
	int result = file ? node_blob(node, &file->blob) : -ENOMEM;

	if (result) {
		free(file);
		return error_set(err, -result, "cannot build this file: %s", strerror(-result));
	}
	handle_init(&file->handle, &ops, node);
	*handle = &file->handle;
	return 0;
}
