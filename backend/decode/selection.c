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
