#include "backend/decode/pt_atlas.h"

#ifdef WITH_LIBIPT

#include "resident.h"

static void atlas_free(struct code_notes *notes)
{
	struct pt_atlas *atlas = CONTAINER_OF(notes, struct pt_atlas, notes);

	pt_legs_forget(&atlas->legs);
	pt_graph_fini(&atlas->graph);
	free(atlas);
}

static struct code_notes *atlas_new(void)
{
	struct pt_atlas *atlas = resident_admit(sizeof(*atlas)) ? NULL : calloc(1, sizeof(*atlas));

	if (!atlas)
		return NULL;
	atlas->notes.free = atlas_free;
	atlas->legs.graph = &atlas->graph;
	pt_graph_init(&atlas->graph);
	return &atlas->notes;
}

struct pt_atlas *pt_atlas_join(struct symbols *symbols, struct pt_bookmarks *user)
{
	struct code_notes **notes = symbols_code_notes(symbols);
	struct pt_atlas *atlas;

	if (!*notes && !(*notes = atlas_new()))
		return NULL;
	atlas = CONTAINER_OF(*notes, struct pt_atlas, notes);
	user->next = atlas->users;
	atlas->users = user;
	return atlas;
}

void pt_atlas_leave(struct pt_atlas *atlas, struct pt_bookmarks *user)
{
	struct pt_bookmarks **link = &atlas->users;

	while (*link != user)
		link = &(*link)->next;
	*link = user->next;
}

void pt_atlas_open(struct pt_atlas *atlas, struct input *input)
{
	atlas->graph.input = input;
	if (!pt_graph_trim(&atlas->graph) && !pt_legs_are_full(&atlas->legs))
		return;
	for (struct pt_bookmarks *user = atlas->users; user; user = user->next) {
		pt_returns_forget_stations(user->returns, &atlas->legs);
		*user->block = 0;
	}
	pt_legs_forget(&atlas->legs);
}

#endif
