#include "backend/decode/pt_atlas.h"

#ifdef WITH_LIBIPT

#include "resident.h"

bool pt_atlas_join(struct pt_atlas **home, struct pt_bookmarks *user)
{
	struct pt_atlas *atlas = *home ?: resident_admit(sizeof(*atlas)) ? NULL : calloc(1, sizeof(*atlas));

	if (!atlas)
		return false;
	atlas->home = home;
	atlas->legs.graph = &atlas->graph;
	user->next = atlas->users;
	atlas->users = user;
	*home = atlas;
	return true;
}

void pt_atlas_leave(struct pt_atlas *atlas, struct pt_bookmarks *user)
{
	struct pt_bookmarks **link = &atlas->users;

	while (*link != user)
		link = &(*link)->next;
	*link = user->next;
	if (atlas->users)
		return;
	*atlas->home = NULL;
	pt_legs_forget(&atlas->legs);
	pt_graph_fini(&atlas->graph);
	free(atlas);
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
