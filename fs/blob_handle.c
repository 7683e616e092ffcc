/* A frozen file, which can be read anywhere. */
#include "fs/handle.h"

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
