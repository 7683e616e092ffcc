/*
 * To learn a table's size can take minutes, and most programs that ask do not need it. FUSE does not even tell stat
 * from fstat. So the effort depends on who asks, and how:
 *
 * - lseek(SEEK_END) names the open file, and gets the exact size (tail, tac).
 * - A thread that has not opened the file causes no work (ls -l, find, stat).
 * - The thread that has opened it asks once as a matter of course (cat, grep, stdio). That must not delay its first
 * row.
 * - If it asks again before it reads, it means to go by the answer (DuckDB, Python's read(), tar), and gets the exact
 *   size.
 *
 * A size lasts only while its file is open, since the names in a table depend on the reader and on files outside it.
 */
#include "fs/stream_size.h"

struct question {
	fuse_req_t request; /* NULL once a handle has taken it */
	const struct stat *status;
	struct handle *named;
	bool frozen;
	uint64_t size;
};

void reply_size(fuse_req_t request, const struct stat *status, uint64_t size)
{
	struct stat sized = *status;

	sized.st_size = (off_t)size;
	sized.st_blocks = (sized.st_size + 511) / 512;
	fuse_reply_attr(request, &sized, 0);
}

static bool hand_over(struct question *question, struct handle *handle, enum size_effort effort)
{
	stream_measure(handle, question->request, question->status, effort);
	question->request = NULL;
	return true;
}

/* True if the search is over. */
static bool consult(struct handle *handle, void *context)
{
	struct question *question = context;
	const struct fuse_ctx *caller = fuse_req_ctx(question->request);
	struct size_state *state;
	uint64_t size;

	if (question->named)
		return handle == question->named && hand_over(question, handle, SIZE_FOR_SEEK);
	if (node_inode(&handle->node) != question->status->st_ino)
		return false;
	state = stream_size_state(handle);
	size = __atomic_load_n(&state->size, __ATOMIC_RELAXED);
	/* The kernel has one size for all, and a 0 from us could overwrite the one that a SEEK_END is about to use. */
	if (size && question->frozen && (state->uid == caller->uid || !question->size))
		question->size = size;
	if (state->opener != caller->pid || state->uid != caller->uid)
		return false;
	question->size = size ?: question->size;
	if (size || __atomic_load_n(&state->has_read, __ATOMIC_RELAXED))
		return true;
	if (__atomic_fetch_add(&state->questions, 1, __ATOMIC_RELAXED))
		return hand_over(question, handle, SIZE_EXACT);
	return !question->frozen || hand_over(question, handle, SIZE_IF_SMALL);
}

void stream_size_reply(fuse_req_t request, const struct node *node, const struct stat *status, struct handle *handle)
{
	struct question question = { request, status, handle, scene_kind(node->scene) != SCENE_LIVE, 0 };

	/* A live file has no end to seek to. Told so, tail and tac read it like a pipe. */
	if (handle && !question.frozen) {
		fuse_reply_err(request, ESPIPE);
		return;
	}
	handles_search(consult, &question);
	if (question.request)
		reply_size(request, status, question.size);
}
