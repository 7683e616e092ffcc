#include "backend/capture/space.h"

#include <search.h>

void mapped_file_put(struct mapped_file *file)
{
	if (file && !--file->refs)
		free(file);
}

static void mapping_free(void *mapping)
{
	mapped_file_put(((struct mapping *)mapping)->file);
	free(mapping);
}

void space_put(struct space *space)
{
	if (!space || --space->refs)
		return;
	tdestroy(space->tree, mapping_free);
	mapped_file_put(space->jitdump);
	free(space);
}

static int compare_starts(const void *a, const void *b)
{
	return compare_u64(((const struct mapping *)a)->start, ((const struct mapping *)b)->start);
}

struct descent {
	uint64_t address;
	struct mapping **next;
};

/* The last mapping at which a search turns left, or stops, is the first that ends after the address. */
static int descend(const void *key, const void *item)
{
	const struct descent *descent = key;
	const struct mapping *mapping = item;

	if (mapping->end <= descent->address)
		return 1;
	*descent->next = (struct mapping *)mapping;
	return mapping->start <= descent->address ? 0 : -1;
}

static struct mapping *first_after(const struct space *space, uint64_t address)
{
	struct mapping *next = NULL;

	if (space)
		(void)tfind(&(struct descent){ address, &next }, &space->tree, descend);
	return next;
}

const struct mapping *space_from(const struct space *space, uint64_t address)
{
	return first_after(space, address);
}

const struct mapping *space_find(const struct space *space, uint64_t address)
{
	const struct mapping *next = first_after(space, address);

	return next && next->start <= address ? next : NULL;
}

static bool insert(struct space *space, struct mapping added)
{
	struct mapping *copy = malloc(sizeof(*copy));

	if (copy)
		*copy = added;
	if (!copy || !tsearch(copy, &space->tree, compare_starts)) {
		free(copy);
		return false;
	}
	added.file->refs++; /* NOLINT(clang-analyzer-unix.Malloc): the tree holds the copy. */
	space->count++;
	return true;
}

bool space_own(struct space **space)
{
	struct space *shared = *space, *own;

	if (shared && shared->refs == 1)
		return true;
	own = calloc(1, sizeof(*own));
	if (!own)
		return false;
	own->refs = 1;
	space_each(mapping, shared) {
		if (!insert(own, *mapping)) {
			space_put(own);
			return false;
		}
	}
	own->jitdump = shared ? shared->jitdump : NULL;
	if (own->jitdump)
		own->jitdump->refs++;
	space_put(shared);
	*space = own;
	return true;
}

bool space_unmap(struct space *space, uint64_t start, uint64_t end)
{
	for (struct mapping *old; (old = first_after(space, start)) && old->start < end;) {
		const struct mapping tail = { end, old->end, old->offset + (end - old->start), old->file };

		if (old->start < start) {
			old->end = start;
			if (tail.end > end)
				return insert(space, tail);
		} else if (tail.end > end) {
			*old = tail;
		} else {
			tdelete(old, &space->tree, compare_starts);
			mapping_free(old);
			space->count--;
		}
	}
	return true;
}

/* The kernel reports no unmapping, so a new mapping is the only sign that an old one has gone. */
bool space_map(struct space *space, struct mapping added)
{
	return space_unmap(space, added.start, added.end) && insert(space, added);
}
