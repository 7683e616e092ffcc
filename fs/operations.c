/* The FUSE operations: from inodes to nodes and handles. */
#include "fs/access.h"
#include "fs/stream_size.h"

#include "budget.h"
#include "errand.h"
#include "error_log.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The kernel may cache names: one never changes its meaning, and only rmdir, which the kernel sees, removes it. */
#define CACHE_SECONDS 3600.0

static struct handle *handle_of(const struct fuse_file_info *info)
{
	return (struct handle *)(uintptr_t)info->fh; /* NOLINT(performance-no-int-to-ptr) */
}

static void log_refusal(const struct node *node, const char *name, const struct error *err)
{
	SCOPED_BUF(path);

	node_path(node, &path);
	if (name)
		buf_printf(&path, "/%s", name);
	error_log_add(buf_text(&path), NULL, err);
}

/* A path that one of our threads follows can lead into this mount, by a link or through a stacked filesystem. */
static bool is_our_own(fuse_req_t request)
{
	return fuse_req_ctx(request)->pid > 0 && !tgkill(getpid(), fuse_req_ctx(request)->pid, 0);
}

static bool is_interrupted(void *request)
{
	return fuse_req_interrupted(request);
}

/* Finds an inode's node, and checks that the caller may access it in this way. */
static int reach(fuse_req_t request, fuse_ino_t inode, bool changes, struct node *node, struct credentials *user)
{
	int result = is_our_own(request) ? -EDEADLK : node_of_inode(inode, node);

	return result ? result : access_check(request, node, changes, user);
}

static int describe(const struct node *node, struct stat *status)
{
	int result = node_stat(node, status);

	access_describe(node, status);
	return result;
}

static void op_init(void *data, struct fuse_conn_info *connection)
{
	(void)data;
	/* Nothing that is cached ever changes, and a splice would only add a step to our one copy. */
	connection->want &= ~(unsigned)(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_SPLICE_READ | FUSE_CAP_ASYNC_DIO);
}

static void reply_entry(fuse_req_t request, const struct node *node, int result)
{
	struct fuse_entry_param entry = { .attr_timeout = CACHE_SECONDS, .entry_timeout = CACHE_SECONDS };

	result = result ? result : describe(node, &entry.attr);
	entry.ino = entry.attr.st_ino;
	if (result) {
		fuse_reply_err(request, -result);
		return;
	}
	if (node_is_seekable_stream(node))
		entry.attr_timeout = 0;
	/* Counted first, since the kernel may forget it before the reply returns. */
	if (node->where)
		where_remember(node->where);
	if (fuse_reply_entry(request, &entry))
		node_forget(entry.ino, 1);
}

static void op_forget(fuse_req_t request, fuse_ino_t inode, uint64_t lookups)
{
	node_forget(inode, lookups);
	fuse_reply_none(request);
}

static void op_lookup(fuse_req_t request, fuse_ino_t inode, const char *name)
{
	SCOPED_NODE(parent);
	SCOPED_NODE(child);
	struct credentials user;
	struct error err;
	int result = reach(request, inode, false, &parent, &user);

	/* readers= may read nothing in where/, and must not be able to fill its table or error_log. */
	if (!result && parent.type && parent.type->selects)
		result = access_check(request, &parent, true, &user);
	if (!result && (result = node_lookup(&parent, name, &child, &err)) == -EINVAL)
		log_refusal(&parent, name, &err);
	/* Here rather than at open, so that a glob or test -e does not find a missing tracer's files either. */
	if (!result && child.type && child.type->tracer &&
	    !scene_has_tracer(child.scene, child.cpu, child.type->tracer, &err))
		result = -ENODEV;
	reply_entry(request, &child, result);
}

static void op_getattr(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *info)
{
	struct stat status;
	SCOPED_NODE(node);
	int result = node_of_inode(inode, &node);

	result = result ? result : describe(&node, &status);
	if (result)
		fuse_reply_err(request, -result);
	else if (node_is_seekable_stream(&node))
		stream_size_reply(request, &node, &status, info ? handle_of(info) : NULL);
	else
		fuse_reply_attr(request, &status, CACHE_SECONDS);
}

/* Truncating control means nothing, so that > and >> are the same. */
static void op_setattr(fuse_req_t request, fuse_ino_t inode, struct stat *wanted, int which,
		       struct fuse_file_info *info)
{
	SCOPED_NODE(node);

	(void)wanted;
	if (node_of_inode(inode, &node) || !node.type || !node.type->control ||
	    which & (FUSE_SET_ATTR_MODE | FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID))
		fuse_reply_err(request, EPERM);
	else
		op_getattr(request, inode, info);
}

static void op_access(fuse_req_t request, fuse_ino_t inode, int wanted)
{
	struct credentials user;
	struct stat status = { 0 };
	SCOPED_NODE(node);
	int result = reach(request, inode, wanted & W_OK, &node, &user);

	result = result ? result : node_stat(&node, &status);
	fuse_reply_err(request, result ? -result : wanted & ~(int)(status.st_mode >> 6) ? EACCES : 0);
}

static int scenes_folder(fuse_req_t request, fuse_ino_t inode, struct node *folder)
{
	struct credentials user;
	int result = reach(request, inode, true, folder, &user);

	return result ? result : folder->type && folder->type->folder && !folder->type->selects ? 0 : -EPERM;
}

static void op_mkdir(fuse_req_t request, fuse_ino_t inode, const char *name, mode_t mode)
{
	SCOPED_NODE(folder);
	SCOPED_NODE(made);
	struct error err;
	int result = scenes_folder(request, inode, &folder);

	(void)mode;
	made.cpu = ALL_CPUS;
	if (!result && (result = scene_make(folder.scene, folder.type->holds, name, &made.scene, &err)))
		log_refusal(&folder, name, &err);
	reply_entry(request, &made, result);
}

static void op_rmdir(fuse_req_t request, fuse_ino_t inode, const char *name)
{
	SCOPED_NODE(folder);
	int result = scenes_folder(request, inode, &folder);

	fuse_reply_err(request, -(result ? result : scene_remove(folder.scene, folder.type->holds, name)));
}

static void op_unlink(fuse_req_t request, fuse_ino_t inode, const char *name)
{
	(void)inode;
	(void)name;
	fuse_reply_err(request, EPERM);
}

static void op_create(fuse_req_t request, fuse_ino_t inode, const char *name, mode_t mode, struct fuse_file_info *info)
{
	(void)mode;
	(void)info;
	op_unlink(request, inode, name);
}

static int open_node(fuse_req_t request, struct node *node, struct fuse_file_info *info, struct handle **handle,
		     struct error *err)
{
	const struct file_type *type = node->type;
	bool live = scene_kind(node->scene) == SCENE_LIVE, writes = (info->flags & O_ACCMODE) != O_RDONLY;

	if (writes && !(type->control && live))
		return error_set(err, live ? EACCES : EROFS, "only a live instance's control files can be written");
	RANKED(node_rank(node));
	if (resident_admit(0))
		return resident_refusal(err);
	if (node->where && where_check(node->scene, node->where->conditions, err))
		return error_result(err);
	info->noflush = !writes;
	if (node_is_blob(node)) {
		/* Through the page cache, which is what lets it be mapped. */
		info->keep_cache = true;
		return blob_handle_open(node, handle, err);
	}
	info->direct_io = true;
	if (type->show)
		return text_handle_open(node, handle, err);
	info->nonseekable = !node_is_seekable_stream(node);
	return stream_handle_open(node, request, handle, err);
}

static void reply_open(fuse_req_t request, struct fuse_file_info *info, struct handle *handle, int result)
{
	info->fh = (uintptr_t)handle;
	if (!handle)
		fuse_reply_err(request, -result);
	else if (fuse_reply_open(request, info))
		handle_release(handle);
}

static void op_open(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *info)
{
	struct handle *handle = NULL;
	struct credentials user = { 0 };
	struct error err;
	SCOPED_NODE(node);
	int result = reach(request, inode, (info->flags & O_ACCMODE) != O_RDONLY, &node, &user);

	ACTING_FOR(&user);
	if (!result && (result = open_node(request, &node, info, &handle, &err)))
		log_refusal(&node, NULL, &err);
	reply_open(request, info, handle, result);
}

static void op_read(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset, struct fuse_file_info *info)
{
	(void)inode;
	/* A stream parks its requests, and sees to their signals itself. */
	errands_heed(node_is_blob(&handle_of(info)->node) ? is_interrupted : NULL, request);
	handle_of(info)->ops->read(handle_of(info), request, size, (uint64_t)offset, info->flags & O_NONBLOCK);
	errands_heed(NULL, NULL);
}

static void op_write(fuse_req_t request, fuse_ino_t inode, const char *bytes, size_t size, off_t offset,
		     struct fuse_file_info *info)
{
	struct handle *handle = handle_of(info);
	int result;

	(void)inode;
	(void)offset;
	errands_heed(is_interrupted, request);
	result = handle->ops->write ? handle->ops->write(handle, request, bytes, size) : -EBADF;
	errands_heed(NULL, NULL);
	if (result)
		fuse_reply_err(request, -result);
	else
		fuse_reply_write(request, size);
}

static void op_flush(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *info)
{
	struct handle *handle = handle_of(info);

	(void)inode;
	fuse_reply_err(request, handle->ops->flush ? -handle->ops->flush(handle, request) : 0);
}

static void op_poll(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *info, struct fuse_pollhandle *notify)
{
	struct handle *handle = handle_of(info);

	(void)inode;
	if (!handle->ops->poll && notify)
		fuse_pollhandle_destroy(notify);
	fuse_reply_poll(request, handle->ops->poll ? handle->ops->poll(handle, notify) : POLLIN | POLLRDNORM);
}

static void op_release(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *info)
{
	(void)inode;
	handle_release(handle_of(info));
	fuse_reply_err(request, 0);
}

static void op_opendir(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *info)
{
	struct handle *handle = NULL;
	struct credentials user = { 0 };
	SCOPED_NODE(folder);
	int result = reach(request, inode, false, &folder, &user);

	ACTING_FOR(&user);
	RANKED(RANK_STATE);
	result = result ? result : resident_admit(0);
	result = result ? result : folder_handle_open(&folder, request, &handle);
	reply_open(request, info, handle, result);
}

/* df shows memory= and what is left of it. */
static void op_statfs(fuse_req_t request, fuse_ino_t inode)
{
	uint64_t left = budget_limit() - min_u64(budget_limit(), budget_used());
	struct statvfs status = { .f_bsize = 4096,
				  .f_frsize = 4096,
				  .f_blocks = budget_limit() / 4096,
				  .f_bfree = left / 4096,
				  .f_bavail = budget_room() / 4096,
				  .f_namemax = 255 };

	(void)inode;
	fuse_reply_statfs(request, &status);
}

const struct fuse_lowlevel_ops operations = {
	.init = op_init,
	.lookup = op_lookup,
	.forget = op_forget,
	.getattr = op_getattr,
	.setattr = op_setattr,
	.access = op_access,
	.mkdir = op_mkdir,
	.rmdir = op_rmdir,
	.unlink = op_unlink,
	.create = op_create,
	.open = op_open,
	.read = op_read,
	.write = op_write,
	.flush = op_flush,
	.poll = op_poll,
	.release = op_release,
	.opendir = op_opendir,
	.readdir = op_read,
	.releasedir = op_release,
	.statfs = op_statfs,
};
