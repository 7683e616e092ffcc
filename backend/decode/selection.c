#include "selection.h"

#include "backend/capture/capture.h"
#include "backend/decode/trace_info.h"
#include "backend/recording/event_names.h"
#include "conditions.h"

bool selection_has_time(const struct selection *selection, uint64_t time_ns)
{
	return time_ns == NO_TIME ||
	       (time_ns >= selection->from_ns && (!selection->to_ns || time_ns <= selection->to_ns));
}

bool event_is_called(const struct declared_event *event, const char *name)
{
	SCOPED_BUF(plain);

	if (event_name_begins(event->name, name))
		return true;
	if (!strchr(event->name, '/'))
		return false;
	event_name_add_plain(&plain, event->name);
	return event_name_begins(buf_text(&plain), name);
}

bool selection_names_events(const struct selection *selection)
{
	return selection->conditions && selection->conditions->events.count;
}

static bool is_named(const struct selection *selection, const struct declared_event *event)
{
	vec_each(name, &selection->conditions->events)
		if (event_is_called(event, *name))
			return true;
	return false;
}

static bool has_value(const value_list *values, const char *value)
{
	vec_each(each, values)
		if (value && !strcmp(*each, value))
			return true;
	return !values->count;
}

bool selection_has_trace(const struct selection *selection, struct capture *capture)
{
	struct trace_info trace;

	if (!selection_names_events(selection))
		return true;
	return trace_info_read(capture, &trace) && trace.tracer &&
	       (has_value(&selection->conditions->events, trace.tracer->name) ||
		(trace.event && is_named(selection, trace.event)));
}

bool selection_has_event(const struct selection *selection, const struct declared_event *event)
{
	if (selection_names_events(selection) && !is_named(selection, event))
		return false;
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
	return !list->count;
}

bool selection_has_task(const struct selection *selection, uint32_t pid, uint32_t tid)
{
	return is_listed(&selection->pids, pid) && is_listed(&selection->tids, tid);
}

bool selection_has_row(const struct selection *selection, const struct stamp *stamp)
{
	return selection_has_time(selection, stamp->time_ns) && selection_has_task(selection, stamp->pid, stamp->tid) &&
	       selection_has_cpu(selection, stamp->cpu);
}

bool selection_has_cpu(const struct selection *selection, int cpu)
{
	if (!selection->conditions)
		return true;
	vec_each(range, &selection->conditions->cpus)
		if (cpu >= range->first && cpu <= range->last)
			return true;
	return !selection->conditions->cpus.count;
}

bool selection_has_comm(const struct selection *selection, const char *comm)
{
	return !selection->conditions || has_value(&selection->conditions->comms, comm);
}

bool selection_has_thread(const struct selection *selection, const struct tasks *tasks, uint32_t tid)
{
	const struct thread *thread;

	if (!selection->conditions || !selection->conditions->comms.count)
		return true;
	thread = tid == NO_PID ? NULL : tasks_thread(tasks, tid);
	return selection_has_comm(selection, !tid ? "swapper" : thread ? thread->comm : NULL);
}

bool selection_names_symbols(const struct selection *selection)
{
	return selection->conditions && selection->conditions->symbols.count;
}

bool selection_has_symbol(const struct selection *selection, const char *symbol)
{
	return !selection->conditions || has_value(&selection->conditions->symbols, symbol);
}
