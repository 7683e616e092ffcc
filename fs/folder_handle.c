/* An open folder: its entries as they were when it was opened. */
#include "fs/handle.h"

struct folder_handle {
	struct handle handle;
	struct buf entries;
};

struct listing {
	struct buf *entries;
	fuse_req_t request;
};

static void add_entry(const struct listing *listing, const char *name, uint64_t inode, bool folder)
{
	struct stat status = { .st_ino = inode, .st_mode = folder ? S_IFDIR : S_IFREG };
	size_t size = fuse_add_direntry(listing->request, NULL, 0, name, NULL, 0);
	char *room = buf_room(listing->entries, size);

	if (room) {
		listing->entries->size += size;
		fuse_add_direntry(listing->request, room, size, name, &status, (off_t)listing->entries->size);
	}
}

static void add_child(void *context, const char *name, const struct node *child)
{
	add_entry(context, name, node_inode(child), node_is_folder(child));
}

/* The kernel ignores an entry that the reply cuts off, and asks for it again. */
static void folder_read(struct handle *handle, fuse_req_t request, size_t size, uint64_t offset, bool nonblocking)
{
	const struct buf *entries = &CONTAINER_OF(handle, struct folder_handle, handle)->entries;
	SCOPED_BUF(part);

	(void)nonblocking;
	/* From a copy, since the reader may close the folder before this thread is back from its reply. */
	if (offset < entries->size)
		buf_add(&part, entries->data + offset, min_u64(size, entries->size - offset));
	reply_part(request, &part, size, 0);
}

static void folder_release(struct handle *handle)
{
	struct folder_handle *folder = CONTAINER_OF(handle, struct folder_handle, handle);

	node_fini(&handle->node);
	buf_fini(&folder->entries);
	free(folder);
}

int folder_handle_open(struct node *node, fuse_req_t request, struct handle **handle)
{
	static const struct handle_ops ops = { .read = folder_read, .release = folder_release };
	struct folder_handle *folder = calloc(1, sizeof(*folder));
	struct listing listing = { folder ? &folder->entries : NULL, request };

	if (!folder)
		return -ENOMEM;
	add_entry(&listing, ".", node_inode(node), true);
	add_entry(&listing, "..", node_parent_inode(node), true);
	if (node_list(node, add_child, &listing) || folder->entries.failed) {
		folder_release(&folder->handle);
		return -ENOMEM;
	}
	handle_init(&folder->handle, &ops, node);
	*handle = &folder->handle;
	return 0;
}
