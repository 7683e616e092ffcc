/* Small files: rendered at offset 0 and kept, so that partial reads agree. */
#include "fs/control_writer.h"

#include <poll.h>

struct text_handle {
	struct handle handle;
	pthread_mutex_t lock;
	struct buf text;
	bool rendered;
	struct control_writer writer;
	uint64_t version; /* of the scene, when last read */
	struct job wake;
	struct waiter waiter;
	struct fuse_pollhandle *notify;
};

static struct text_handle *text_of(struct handle *handle)
{
	return CONTAINER_OF(handle, struct text_handle, handle);
}

static void render(struct text_handle *file)
{
	const struct node *node = &file->handle.node;

	RANKED(node_rank(node));
	file->text.size = 0;
	file->text.failed = false;
	file->version = node->type->signals ? scene_watch(node->scene, NULL, 0) : 0;
	node->type->show(node->scene, node->cpu, &file->text);
	file->rendered = true;
}

static void text_read(struct handle *handle, fuse_req_t request, size_t size, uint64_t offset, bool nonblocking)
{
	struct text_handle *file = text_of(handle);

	(void)nonblocking;
	ACTING_FOR(&handle->user);
	GUARD(&file->lock);
	if (!offset || !file->rendered) {
		render(file);
		if (file->text.failed)
			handle_log_no_memory(handle);
	}
	reply_part(request, &file->text, size, offset);
}

static int text_write(struct handle *handle, fuse_req_t request, const char *bytes, size_t size)
{
	GUARD(&text_of(handle)->lock);
	return control_write(&text_of(handle)->writer, handle, request, bytes, size);
}

static int text_flush(struct handle *handle, fuse_req_t request)
{
	GUARD(&text_of(handle)->lock);
	return control_flush(&text_of(handle)->writer, handle, request);
}

static void text_wake(struct job *job)
{
	struct text_handle *file = CONTAINER_OF(job, struct text_handle, wake);

	GUARD(&file->lock);
	poll_wake(&file->notify);
}

static unsigned text_poll(struct handle *handle, struct fuse_pollhandle *notify)
{
	struct text_handle *file = text_of(handle);

	GUARD(&file->lock);
	poll_remember(&file->notify, notify);
	if (!handle->node.type->signals)
		return POLLIN | POLLRDNORM | POLLOUT | POLLWRNORM;
	return scene_watch(handle->node.scene, &file->waiter, file->version) == file->version
		       ? 0
		       : POLLIN | POLLRDNORM | POLLPRI;
}

static void text_release(struct handle *handle)
{
	struct text_handle *file = text_of(handle);

	/* The last reply can reach the reader, and its close reach us, before the replying thread has unlocked. */
	pthread_mutex_lock(&file->lock);
	pthread_mutex_unlock(&file->lock);
	if (handle->node.type->signals) {
		scene_unwatch(handle->node.scene, &file->waiter);
		job_cancel(&file->wake);
	}
	if (file->notify)
		fuse_pollhandle_destroy(file->notify);
	node_fini(&handle->node);
	buf_fini(&file->text);
	buf_fini(&file->writer.tail);
	free(file);
}

int text_handle_open(struct node *node, struct handle **handle, struct error *err)
{
	static const struct handle_ops ops = { text_read, text_write, text_flush, text_poll, text_release };
	struct text_handle *file = malloc(sizeof(*file));

	if (!file)
		return error_oom(err);
	*file = (struct text_handle){ .lock = PTHREAD_MUTEX_INITIALIZER,
				      .wake.run = text_wake,
				      .waiter.job = &file->wake };
	file->version = node->type->signals ? scene_watch(node->scene, NULL, 0) : 0;
	handle_init(&file->handle, &ops, node);
	*handle = &file->handle;
	return 0;
}
