#include "fs/control_writer.h"

#include "fs/script.h"

/* stdio cuts a long script at multiples of this, wherever the lines end. */
#define STDIO_BLOCK 4096

static int run(struct control_writer *writer, const struct handle *handle, fuse_req_t request, size_t size)
{
	const struct origin origin = { handle->node.cpu, fuse_req_ctx(request)->pid };
	struct error err;
	SCOPED_BUF(path);
	int result;

	ACTING_FOR(&handle->user);
	node_path(&handle->node, &path);
	result = writer->tail.failed
			 ? -ENOMEM
			 : script_run(handle->node.scene, writer->tail.data, size, &origin, buf_text(&path), &err);
	/*
	 * A shell carries on after a failed write. Later commands are refused too, so that a refused `target` is not
	 * followed by tracing the whole machine.
	 */
	writer->refused = result;
	writer->tail.size = result ? 0 : writer->tail.size - size;
	if (writer->tail.size)
		memmove(writer->tail.data, writer->tail.data + size, writer->tail.size);
	return result;
}

/* An unfinished line stays as long as the file is open, so only a short command is exempt from memory=. */
static void gather(struct control_writer *writer, const struct handle *handle, const char *bytes, size_t size)
{
	ACTING_FOR(&handle->user);
	RANKED(size < STDIO_BLOCK ? RANK_DAEMON : RANK_STATE);
	buf_add(&writer->tail, bytes, size);
}

int control_write(struct control_writer *writer, const struct handle *handle, fuse_req_t request, const char *bytes,
		  size_t size)
{
	const char *newline;

	if (writer->refused)
		return -ECANCELED;
	gather(writer, handle, bytes, size);
	if (size % STDIO_BLOCK || writer->tail.size > MAX_SCRIPT_BYTES || writer->tail.failed)
		return run(writer, handle, request, writer->tail.size);
	newline = size ? memrchr(writer->tail.data, '\n', writer->tail.size) : NULL;
	return newline ? run(writer, handle, request, (size_t)(newline + 1 - writer->tail.data)) : 0;
}

int control_flush(struct control_writer *writer, const struct handle *handle, fuse_req_t request)
{
	return writer->tail.size ? run(writer, handle, request, writer->tail.size) : 0;
}
