#include "selection.h"

#include "backend/capture/capture.h"
#include "backend/recording/event_names.h"

bool selection_has_time(const struct selection *selection, uint64_t time_ns)
{
	return time_ns == NO_TIME || time_ns >= selection->from_ns;
}

bool selection_has_event(const struct selection *selection, const struct declared_event *event)
{
	if (!selection->event || event == selection->event)
		return true;
	if (selection->cores_apart)
		return !strcmp(event->name, selection->event->name);
	return event_names_join(event->name, selection->event->name);
}

static bool is_listed(const struct id_list *list, uint32_t id)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->ids[i] == id)
			return true;
	return false;
}

bool selection_has_task(const struct selection *selection, uint32_t pid, uint32_t tid)
{
	if (!selection->pids.count && !selection->tids.count)
		return true;
	return is_listed(&selection->pids, pid) || is_listed(&selection->tids, tid);
}

bool selection_has_row(const struct selection *selection, const struct stamp *stamp)
{
	return selection_has_time(selection, stamp->time_ns) && selection_has_task(selection, stamp->pid, stamp->tid);
}
