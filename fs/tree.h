/*
 * The tree, as tables. An inode number says which scene, CPU and file it is, so there is no table of inodes. Inside
 * where/, it has the id of a struct where in place of the scene and the CPU.
 */
#pragma once

#include "fs/where.h"
#include "views.h"

#include <sys/stat.h>

enum place {
	AT_ROOT = 1, /* the mount's root */
	AT_TOP = 2,  /* the top of any scene */
	AT_CPU = 4,
};

struct file_type {
	const char *name;
	unsigned places;
	enum scene_kind holds; /* for a folder */
	text_view show;
	stream_view open;
	blob_view freeze;   /* builds the file for a snapshot or recording; if NULL, the output of `open` is used */
	const char *tracer; /* if set, the file exists only with the tracer whose raw file has this name */
	bool control, signals, for_readers;
	bool decoded;     /* its size is unknown until it is decoded, so it is always a stream */
	bool frozen_only; /* only snapshots and recordings have it */
	bool whole;       /* it is decoded, but no conditions can restrict it, so where/ lacks it */
	bool folder;
	bool selects; /* the folder where/, which holds conditions and not scenes */
};

/* Ended by a NULL name. */
extern const struct file_type file_types[];

/*
 * A file or folder. With no type, it is the folder of the conditions, or else of the CPU or the scene. It holds
 * references to the scene and to `where`.
 */
struct node {
	struct scene *scene;
	int cpu;
	const struct file_type *type;
	struct where *where;
};

void node_fini(struct node *node);
#define SCOPED_NODE(name) struct node name SCOPED(node_fini) = { 0 }

int node_of_inode(uint64_t inode, struct node *node);
uint64_t node_inode(const struct node *node);
uint64_t node_parent_inode(const struct node *node);
bool node_is_folder(const struct node *node);
/* Only -EINVAL, for a bad name in where/, comes with an explanation in `err`. */
int node_lookup(const struct node *parent, const char *name, struct node *child, struct error *err);
/* Takes note that the kernel has forgotten so many lookups of an inode. */
void node_forget(uint64_t inode, uint64_t lookups);
/* Calls `visit` for each entry. The node that it gets is valid only during that call. */
int node_list(const struct node *folder, void (*visit)(void *context, const char *name, const struct node *child),
	      void *context);
int node_stat(const struct node *node, struct stat *status);
/* From the mount's root. */
void node_path(const struct node *node, struct buf *out);

/*
 * Whether the file has fixed contents, as most in a snapshot or recording do. It then has a true size, and can be
 * seeked and mapped.
 */
bool node_is_blob(const struct node *node);
/*
 * Whether it is a stream that can be seeked, as all are but the live raw ones. Those are too fast to keep a copy of,
 * and perf 6.1 misreads a piped perf.data in which it can seek.
 */
bool node_is_seekable_stream(const struct node *node);
int node_blob(const struct node *node, const struct blob **blob);
struct stream *node_open_stream(const struct node *node, struct job *wake);
