/* What the kinds of open file share. */
#include "fs/handle.h"

#include "error_log.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct handle all = { .previous = &all, .next = &all };

void handle_init(struct handle *handle, const struct handle_ops *ops, struct node *node)
{
	GUARD(&lock);
	*handle = (struct handle){ ops, *node, *acting_user(), &all, all.next };
	all.next->previous = handle;
	all.next = handle;
	node->scene = NULL;
	node->where = NULL;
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

void handles_search(bool (*visit)(struct handle *handle, void *context), void *context)
{
	GUARD(&lock);
	for (struct handle *handle = all.next; handle != &all && !visit(handle, context);)
		handle = handle->next;
}

enum resident_rank node_rank(const struct node *node)
{
	return node->type->decoded ? RANK_READER : RANK_STATE;
}

void handle_log(const struct handle *handle, const struct error *err)
{
	SCOPED_BUF(path);

	node_path(&handle->node, &path);
	error_log_add(buf_text(&path), NULL, err);
}

void handle_log_no_memory(const struct handle *handle)
{
	struct error err;

	resident_refusal(&err);
	handle_log(handle, &err);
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
