/* Reading a recording's tree as the FUSE layer does. */
#include "tests/fuzz/fuzz.h"

#include "backend/scene/internal.h"
#include "fs/tree.h"

#include <sys/mman.h>
#include <unistd.h>

/* A small file may rightly decode to a great deal. */
#define READ_BYTES (256 * KIB)
#define LANES_READ 2

static void read_blob(const struct node *node)
{
	const struct blob *blob;
	SCOPED_BUF(bytes);

	if (!node_blob(node, &blob) && !blob_read(blob, 0, READ_BYTES, &bytes))
		require(bytes.size == min_u64(blob_size(blob), READ_BYTES), "%s is not of its size", node->type->name);
}

static void read_stream(const struct node *node)
{
	struct stream *stream = node_open_stream(node, NULL);
	int result = stream != NULL;

	while (result > 0 && stream_pending(stream) < READ_BYTES)
		result = stream_fill(stream, READ_BYTES);
	require(result != -EAGAIN, "%s waits for more of a recording", node->type->name);
	stream_free(stream);
}

const char *const *files_to_read;

static bool is_wanted(const char *name)
{
	for (const char *const *wanted = files_to_read; wanted && *wanted; wanted++)
		if (!strcmp(name, *wanted))
			return true;
	return !files_to_read;
}

const char *conditions_to_read;

static void read_node(void *lanes, const char *name, const struct node *node);

static void read_where(const struct node *where, void *lanes)
{
	struct error err = { 0 };
	SCOPED_NODE(folder);

	if (!explained(node_lookup(where, conditions_to_read, &folder, &err), &err) &&
	    !explained(where_check(folder.scene, folder.where->conditions, &err), &err))
		node_list(&folder, read_node, lanes);
}

static void read_node(void *lanes, const char *name, const struct node *node)
{
	if (node->type && node->type->selects) {
		if (conditions_to_read && node->cpu == ALL_CPUS)
			read_where(node, lanes);
		return;
	}
	if (node->type && !is_wanted(name))
		return;
	if (!node->type) {
		if ((*(int *)lanes)++ < LANES_READ)
			node_list(node, read_node, lanes);
	} else if (node_is_blob(node)) {
		read_blob(node);
	} else if (node->type->open) {
		read_stream(node);
	}
}

bool read_recording(const void *bytes, size_t size)
{
	struct scene *scene;
	struct error err = { 0 };
	int lanes = 0, result;

	recording_fd = memfd_create("recording", MFD_CLOEXEC);
	require(write(recording_fd, bytes, size) == (ssize_t)size, "cannot store the input");
	result = explained(scene_open_recording(&(struct recording_options){ .path = RECORDING_PATH }, &scene, &err),
			   &err);
	if (!result)
		node_list(&(struct node){ .scene = scene, .cpu = ALL_CPUS }, read_node, &lanes);
	scene_put(scene);
	fd_close(&recording_fd);
	return !result;
}
