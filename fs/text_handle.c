/* Small files: rendered at offset 0 and kept, so that partial reads agree. Also control, which takes writes. */
#include "fs/handle.h"

#include "error_log.h"
#include "fs/script.h"

#include <poll.h>

/* stdio cuts a long script at multiples of this, wherever the lines end. */
#define STDIO_BLOCK 4096

struct text_handle {
	struct handle handle;
	pthread_mutex_t lock;
	struct buf text;
	bool rendered;
	struct buf tail; /* the start of a line that a later write finishes */
	bool refused;
	uint64_t version; /* of the scene, when last read */
	struct job wake;
	struct waiter waiter;
	struct fuse_pollhandle *notify;
};

static struct text_handle *text_of(struct handle *handle)
{
	return CONTAINER_OF(handle, struct text_handle, handle);
}

static void text_read(struct handle *handle, fuse_req_t request, size_t size, uint64_t offset, bool nonblocking)
{
	struct text_handle *file = text_of(handle);
	const struct node *node = &handle->node;

	(void)nonblocking;
	GUARD(&file->lock);
	if (!offset || !file->rendered) {
		file->text.size = 0;
		file->text.failed = false;
		file->version = node->type->signals ? scene_watch(node->scene, NULL, 0) : 0;
		node->type->show(node->scene, node->cpu, &file->text);
		file->rendered = true;
	}
	reply_part(request, &file->text, size, offset);
}

static int run(struct text_handle *file, fuse_req_t request, size_t size)
{
	const struct origin origin = { file->handle.node.cpu, fuse_req_ctx(request)->pid };
	struct error err;
	SCOPED_BUF(path);
	int result;

	ACTING_FOR(&file->handle.user);
	node_path(&file->handle.node, &path);
	result = file->tail.failed
			 ? -ENOMEM
			 : script_run(file->handle.node.scene, file->tail.data, size, &origin, buf_text(&path), &err);
	/* A shell carries on after an error, and a refused `target` must not be followed by tracing everyone. */
	file->refused = result;
	file->tail.size = result ? 0 : file->tail.size - size;
	if (file->tail.size)
		memmove(file->tail.data, file->tail.data + size, file->tail.size);
	return result;
}

static int text_write(struct handle *handle, fuse_req_t request, const char *bytes, size_t size)
{
	struct text_handle *file = text_of(handle);
	const char *newline;

	GUARD(&file->lock);
	if (file->refused)
		return -ECANCELED;
	buf_add(&file->tail, bytes, size);
	if (size % STDIO_BLOCK || file->tail.size > MAX_SCRIPT_BYTES || file->tail.failed)
		return run(file, request, file->tail.size);
	newline = size ? memrchr(file->tail.data, '\n', file->tail.size) : NULL;
	return newline ? run(file, request, (size_t)(newline + 1 - file->tail.data)) : 0;
}

static int text_flush(struct handle *handle, fuse_req_t request)
{
	struct text_handle *file = text_of(handle);

	GUARD(&file->lock);
	return file->tail.size ? run(file, request, file->tail.size) : 0;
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
	buf_fini(&file->tail);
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
