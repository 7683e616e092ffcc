#include "backend/summary/chart_activity.h"

#include <stdio.h>

static uint64_t cut_to_selection(const struct chart *chart, uint64_t time_ns)
{
	return min_u64(max_u64(time_ns, chart->scope.selection.from_ns), chart->scope.selection.to_ns ?: UINT64_MAX);
}

/* The time from which that many edges fit in before `time_ns`. */
static uint64_t room_before(uint64_t time_ns, size_t edges)
{
	return time_ns - min_u64(time_ns, edges);
}

static void end_frames(struct chart *chart, struct activity *activity, size_t kept, uint64_t time_ns)
{
	for (; activity->frames.count > kept; activity->frames.count--) {
		struct drawn_frame *frame = vec_last(&activity->frames);

		if (frame->began_ns)
			track_slice(chart->out, activity->track, activity->waiting ? "wait" : "stack", frame->name,
				    frame->began_ns, track_edge(activity->track, time_ns), NULL);
		free(frame->name);
	}
}

void activity_end(struct chart *chart, struct activity *activity, uint64_t time_ns)
{
	time_ns = cut_to_selection(chart, min_u64(time_ns, activity->until_ns));
	end_frames(chart, activity, 0, room_before(time_ns, activity->frames.count));
	activity->waiting = false;
}

static void add_frames(struct chart *chart, struct activity *activity, const char *names, size_t count)
{
	for (; count; count--, names += strlen(names) + 1) {
		char *name = strdup(names);

		if (name && vec_push(&activity->frames, (struct drawn_frame){ name, 0 }))
			continue;
		free(name);
		chart->out->failed = true;
	}
}

static void begin_frames(struct activity *activity, size_t first, uint64_t time_ns)
{
	for (size_t i = first; i < activity->frames.count; i++)
		activity->frames.items[i].began_ns = track_edge(activity->track, time_ns);
}

void activity_sample(struct chart *chart, struct activity *activity, const char *names, size_t count, uint64_t time_ns,
		     uint64_t width_ns)
{
	size_t kept = 0;
	uint64_t change_ns;

	if (activity->waiting || time_ns > activity->patience_ns)
		activity_end(chart, activity, time_ns);
	for (; kept < min_u64(count, activity->frames.count) && !strcmp(names, activity->frames.items[kept].name);
	     kept++)
		names += strlen(names) + 1;
	/* The frames change just before the sample, so that its marker is drawn under its own stack. */
	change_ns = room_before(time_ns, activity->frames.count - kept + count - kept);
	end_frames(chart, activity, kept, change_ns);
	add_frames(chart, activity, names, count - kept);
	begin_frames(activity, kept, change_ns);
	activity->until_ns = time_ns + width_ns;
	activity->patience_ns = time_ns + 2 * width_ns;
}

void activity_wait(struct chart *chart, struct activity *activity, const char *names, size_t count, uint64_t time_ns,
		   uint64_t until_ns)
{
	activity_end(chart, activity, time_ns);
	add_frames(chart, activity, names, count);
	activity->waiting = true;
	activity->until_ns = until_ns;
}

/*
 * A script finds each run as one event of the category "switch". A side track needs two events of another, so there
 * the script's is metadata, which viewers pass over.
 */
static void add_run(struct chart *chart, struct track *track, int cpu, uint64_t from_ns, uint64_t to_ns)
{
	char args[32], name[32];

	scope_covers(&chart->scope, from_ns);
	scope_covers(&chart->scope, to_ns);
	snprintf(args, sizeof(args), "{\"cpu\":%d}", cpu);
	snprintf(name, sizeof(name), cpu == NO_CPU ? "on a CPU" : "on cpu%d", cpu);
	track_slice(chart->out, track, "switch", track->side_id ? name : "running", from_ns,
		    max_u64(to_ns, track->edge_ns + 1), args);
	if (!track->side_id)
		return;
	json_event(chart->out, 'M', "running", &(struct stamp){ from_ns, track->pid, track->tid, cpu });
	buf_str(chart->out, ",\"cat\":\"switch\",\"dur\":");
	json_microseconds(chart->out, to_ns - from_ns);
	buf_printf(chart->out, ",\"args\":%s}", args);
}

void activity_switch(struct chart *chart, struct activity *activity, const struct stamp *stamp, bool out)
{
	uint64_t now_ns = cut_to_selection(chart, stamp->time_ns);
	uint64_t since_ns = cut_to_selection(chart, activity->running_since_ns);
	bool begins_wait = out && activity->waiting && activity->frames.count && !activity->frames.items[0].began_ns;

	if (!begins_wait)
		activity_end(chart, activity, stamp->time_ns);
	if (out && activity->running_since_ns && activity->cpu == stamp->cpu && since_ns < now_ns)
		add_run(chart, activity->track, stamp->cpu, since_ns, now_ns);
	activity->track->edge_ns = max_u64(activity->track->edge_ns, now_ns);
	if (begins_wait)
		begin_frames(activity, 0, now_ns);
	activity->running_since_ns = out ? 0 : stamp->time_ns;
	activity->cpu = stamp->cpu;
}

void activity_fini(struct activity *activity)
{
	vec_each(frame, &activity->frames)
		free(frame->name);
	vec_fini(&activity->frames);
}
