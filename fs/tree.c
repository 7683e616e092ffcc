#include "fs/tree.h"

#include <stdio.h>
#include <unistd.h>

#define ROOT_INODE 1
#define TYPE_BITS 8
#define CPU_BITS 24
#define IN_WHERE ((uint64_t)1 << 63)
/* The one size at which perf, cp and wc all read a raw stream to its end. */
#define STREAM_SIZE 4096

void node_fini(struct node *node)
{
	scene_put(node->scene);
	where_put(node->where);
	node->scene = NULL;
	node->where = NULL;
}

uint64_t node_inode(const struct node *node)
{
	uint64_t inode = (uint64_t)(scene_id(node->scene) - ROOT_SCENE) << CPU_BITS | (uint64_t)(node->cpu + 1);

	if (node->where)
		inode = IN_WHERE >> TYPE_BITS | node->where->id;
	return (inode << TYPE_BITS | (node->type ? (uint64_t)(node->type - file_types) + 1 : 0)) + ROOT_INODE;
}

static uint64_t where_id_of(uint64_t inode)
{
	return ((inode - ROOT_INODE) & ~IN_WHERE) >> TYPE_BITS;
}

void node_forget(uint64_t inode, uint64_t lookups)
{
	if (inode & IN_WHERE)
		where_forget(where_id_of(inode), lookups);
}

static int node_in_where(uint64_t inode, struct node *node)
{
	node->where = where_by_id(where_id_of(inode));
	if (!node->where)
		return -ESTALE;
	node->cpu = node->where->cpu;
	node->scene = scene_by_id(node->where->scene_id);
	return node->scene ? 0 : -ENOENT;
}

int node_of_inode(uint64_t inode, struct node *node)
{
	uint64_t fields = inode - ROOT_INODE, type = fields % (1 << TYPE_BITS);

	node->type = type ? &file_types[type - 1] : NULL;
	if (inode & IN_WHERE)
		return node_in_where(inode, node);
	node->cpu = (int)((fields >> TYPE_BITS) % (1 << CPU_BITS)) - 1;
	node->scene = scene_by_id((uint32_t)(fields >> (TYPE_BITS + CPU_BITS)) + ROOT_SCENE);
	return node->scene ? 0 : -ENOENT;
}

static const struct file_type *folder_holding(enum scene_kind kind)
{
	const struct file_type *type = file_types;

	while (!type->folder || type->selects || type->holds != kind)
		type++;
	return type;
}

static const struct file_type *where_type(void)
{
	const struct file_type *type = file_types;

	while (!type->selects)
		type++;
	return type;
}

static bool node_parent(const struct node *node, struct node *parent)
{
	if (node->where && node->type)
		*parent = (struct node){ scene_get(node->scene), node->cpu, NULL, where_get(node->where) };
	else if (node->where)
		*parent = (struct node){ scene_get(node->scene), node->cpu, where_type(), NULL };
	else if (node->type || node->cpu != ALL_CPUS)
		*parent = (struct node){ scene_get(node->scene), node->type ? node->cpu : ALL_CPUS, NULL, NULL };
	else if (scene_id(node->scene) != ROOT_SCENE)
		*parent = (struct node){ scene_by_id(scene_parent_id(node->scene)), ALL_CPUS,
					 folder_holding(scene_kind(node->scene)), NULL };
	return parent->scene;
}

uint64_t node_parent_inode(const struct node *node)
{
	SCOPED_NODE(parent);

	return node_parent(node, &parent) ? node_inode(&parent) : ROOT_INODE;
}

static const char *lane_prefix(const struct scene *scene)
{
	return scene_is_per_thread(scene) ? "thread" : "cpu";
}

void node_path(const struct node *node, struct buf *out)
{
	SCOPED_NODE(parent);

	if (!node_parent(node, &parent))
		return;
	node_path(&parent, out);
	buf_str(out, out->size ? "/" : "");
	if (node->where && !node->type)
		buf_str(out, node->where->name);
	else if (node->type || node->cpu == ALL_CPUS)
		buf_str(out, node->type ? node->type->name : scene_name(node->scene));
	else
		buf_printf(out, "%s%d", lane_prefix(node->scene), node->cpu);
}

bool node_is_folder(const struct node *node)
{
	return !node->type || node->type->folder;
}

static bool is_live(const struct node *node)
{
	return scene_kind(node->scene) == SCENE_LIVE;
}

static bool belongs(const struct node *folder, const struct file_type *type)
{
	unsigned here = folder->cpu != ALL_CPUS                 ? AT_CPU
			: scene_id(folder->scene) == ROOT_SCENE ? AT_ROOT | AT_TOP
								: AT_TOP;

	if (folder->where && (!type->decoded || type->whole))
		return false;
	return type->places & here && (is_live(folder) ? !type->frozen_only : !type->folder || type->selects);
}

/* 0 if the scene has this CPU or thread, -ENOENT if not, or -ENOMEM. */
static int find_lane(const struct scene *scene, int wanted)
{
	lane_list lanes = { 0 };
	int result = scene_lanes(scene, &lanes);
	bool found = false;

	vec_each(lane, &lanes)
		found |= *lane == wanted;
	vec_fini(&lanes);
	return found ? 0 : result ? result : -ENOENT;
}

static int lookup_cpu(const struct node *folder, const char *name, int *cpu)
{
	const char *prefix = lane_prefix(folder->scene),
		   *digits = has_prefix(name, prefix) ? name + strlen(prefix) : "";
	uint64_t number;

	if (!parse_digits(digits, strlen(digits), 10, &number) || number > INT32_MAX || (digits[0] == '0' && digits[1]))
		return -ENOENT;
	*cpu = (int)number;
	if (is_live(folder) && find_lane(folder->scene, *cpu) == -ENOENT)
		hotplug_check();
	return find_lane(folder->scene, *cpu);
}

int node_lookup(const struct node *parent, const char *name, struct node *child, struct error *err)
{
	*child = (struct node){ .cpu = parent->cpu };
	if (!node_is_folder(parent))
		return -ENOTDIR;
	if (parent->type && parent->type->selects) {
		child->scene = scene_get(parent->scene);
		return where_by_name(scene_id(parent->scene), parent->cpu, name, &child->where, err);
	}
	if (parent->type) {
		child->scene = scene_child(parent->scene, parent->type->holds, name);
		return child->scene ? 0 : -ENOENT;
	}

	for (const struct file_type *type = file_types; type->name && !child->type; type++)
		child->type = belongs(parent, type) && !strcmp(type->name, name) ? type : NULL;
	if (!child->type) {
		int result =
			parent->cpu == ALL_CPUS && !parent->where ? lookup_cpu(parent, name, &child->cpu) : -ENOENT;

		if (result)
			return result;
	}
	child->scene = scene_get(parent->scene);
	child->where = where_get(parent->where);
	return 0;
}

typedef void (*node_visitor)(void *context, const char *name, const struct node *child);

static int list_scenes(const struct node *folder, node_visitor visit, void *context)
{
	SCOPED_NAMES(names);
	struct error unused;

	if (scene_list(folder->scene, folder->type->holds, &names))
		return -ENOMEM;
	vec_each(name, &names) {
		SCOPED_NODE(child);

		if (!node_lookup(folder, *name, &child, &unused))
			visit(context, *name, &child);
	}
	return 0;
}

int node_list(const struct node *folder, node_visitor visit, void *context)
{
	lane_list lanes = { 0 };
	int result;
	struct error err;
	char name[32];

	if (folder->type)
		return folder->type->selects ? 0 : list_scenes(folder, visit, context);
	for (const struct file_type *type = file_types; type->name; type++)
		if (belongs(folder, type) &&
		    (!type->tracer || scene_has_tracer(folder->scene, folder->cpu, type->tracer, &err)))
			visit(context, type->name, &(struct node){ folder->scene, folder->cpu, type, folder->where });
	result = folder->cpu == ALL_CPUS && !folder->where ? scene_lanes(folder->scene, &lanes) : 0;
	vec_each(lane, &lanes) {
		snprintf(name, sizeof(name), "%s%d", lane_prefix(folder->scene), *lane);
		visit(context, name, &(struct node){ folder->scene, *lane, NULL, NULL });
	}
	vec_fini(&lanes);
	return result;
}

bool node_is_blob(const struct node *node)
{
	return !is_live(node) && !node_is_folder(node) && node->type->places != AT_ROOT && !node->type->decoded;
}

bool node_is_seekable_stream(const struct node *node)
{
	const struct file_type *type = node->type;

	if (node_is_folder(node) || node_is_blob(node) || type->show)
		return false;
	return type->decoded || (!type->tracer && !type->freeze);
}

struct stream *node_open_stream(const struct node *node, struct job *wake)
{
	struct selection selection = { .cpu = node->cpu };

	if (node->where && where_select(node->scene, node->where->conditions, &selection))
		return NULL;
	if (node->type->open)
		return node->type->open(node->scene, &selection, wake);
	return raw_open(node->scene, node->cpu, node->type->tracer, wake);
}

static int build_blob(struct scene *scene, const void *context, struct blob **blob)
{
	const struct node *node = context;
	SCOPED_BUF(text);

	if (node->type->freeze)
		return node->type->freeze(scene, node->cpu, blob);
	if (!node->type->show && !node->type->open)
		return raw_blob(scene, node->cpu, node->type->tracer, blob);
	if (!node->type->show)
		return stream_to_blob(node_open_stream(node, NULL), blob);
	node->type->show(scene, node->cpu, &text);
	return text_to_blob(&text, blob);
}

int node_blob(const struct node *node, const struct blob **blob)
{
	return scene_blob(node->scene, node_inode(node), build_blob, node, blob);
}

int node_stat(const struct node *node, struct stat *status)
{
	bool folder = node_is_folder(node), writable = !folder && node->type->control && is_live(node);
	const struct blob *blob;
	int result = 0;

	*status = (struct stat){
		.st_ino = node_inode(node),
		.st_mode = folder ? S_IFDIR | 0700 : S_IFREG | (writable ? 0600 : 0400),
		.st_nlink = 1,
		.st_uid = getuid(),
		.st_gid = getgid(),
		/* cat sizes its reads by this, and large reads are what makes FUSE fast. */
		.st_blksize = folder || node->type->show ? 4096 : MIB,
	};
	status->st_mtime = status->st_ctime = status->st_atime = scene_birth(node->scene);
	if (node_is_blob(node) && !(result = node_blob(node, &blob)))
		status->st_size = (off_t)blob_size(blob);
	else if (!folder && !node->type->show && !node_is_seekable_stream(node))
		status->st_size = STREAM_SIZE;
	status->st_blocks = (status->st_size + 511) / 512;
	return result;
}
