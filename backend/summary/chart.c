#include "backend/summary/chart.h"

#include <stdio.h>

/* Escapes JSON's own two characters in what has been added since `start`, and ends the string. */
static void end_string(struct buf *out, size_t start)
{
	size_t special = 0;
	char *room;

	for (size_t i = start; i < out->size; i++)
		special += out->data[i] == '"' || out->data[i] == '\\';
	room = buf_room(out, special);
	if (!room)
		return;
	out->size += special;
	/* From the end, so that each byte moves once. */
	for (char *from = room - 1; special; from--) {
		from[special] = *from;
		if (*from == '"' || *from == '\\')
			from[--special] = '\\';
	}
	buf_char(out, '"');
}

void json_name(struct buf *out, const char *name)
{
	size_t start = out->size + 1;

	buf_char(out, '"');
	buf_escaped(out, name, strlen(name), "");
	end_string(out, start);
}

void json_text(struct buf *out, const char *text, size_t size)
{
	size_t start = out->size + 1;

	buf_char(out, '"');
	buf_add(out, text, size);
	end_string(out, start);
}

void json_microseconds(struct buf *out, uint64_t ns)
{
	const char fraction[] = { '.', (char)('0' + ns / 100 % 10), (char)('0' + ns / 10 % 10), (char)('0' + ns % 10) };

	buf_decimal(out, ns / 1000);
	buf_add(out, fraction, sizeof(fraction));
}

void json_event(struct buf *out, char phase, const char *name, const struct stamp *stamp)
{
	buf_str(out, ",\n{\"ph\":\"");
	buf_char(out, phase);
	buf_str(out, "\",\"pid\":");
	buf_decimal(out, stamp->pid == NO_PID ? 0 : stamp->pid);
	buf_str(out, ",\"tid\":");
	buf_decimal(out, stamp->tid == NO_PID ? 0 : stamp->tid);
	buf_str(out, ",\"ts\":");
	json_microseconds(out, stamp->time_ns);
	if (name) {
		buf_str(out, ",\"name\":");
		json_name(out, name);
	}
}

static void add_name(struct buf *out, const char *kind, uint32_t pid, uint32_t tid, const char *name)
{
	json_event(out, 'M', kind, &(struct stamp){ .pid = pid, .tid = tid });
	buf_str(out, ",\"cat\":\"__metadata\",\"args\":{\"name\":");
	json_name(out, name);
	buf_str(out, "}}");
}

void chart_name_thread(struct chart *chart, const struct tasks *tasks, const struct stamp *stamp, const char *comm)
{
	const struct thread *thread = comm ? NULL : tasks_thread(tasks, stamp->tid), *leader;
	char *known = map_pointer(&chart->comms, thread_key(stamp));

	known = known ?: map_add_zeroed(&chart->comms, thread_key(stamp), COMM_BYTES + 1);
	chart->out->failed |= !known;
	comm = !stamp->tid ? "swapper" : thread ? thread->comm : comm;
	if (!known || !comm || !*comm || !strncmp(comm, known, COMM_BYTES))
		return;
	snprintf(known, COMM_BYTES + 1, "%s", comm);
	add_name(chart->out, "thread_name", stamp->pid, stamp->tid, known);
	leader = stamp->pid == stamp->tid ? NULL : tasks_thread(tasks, stamp->pid);
	if (stamp->pid && stamp->pid != NO_PID)
		add_name(chart->out, "process_name", stamp->pid, stamp->pid,
			 leader && leader->comm[0] ? leader->comm : known);
}

void chart_sample(struct chart *chart, const char *event, const struct stamp *stamp, const struct location *location)
{
	struct buf *out = chart->out;

	json_event(out, 'i', event, stamp);
	buf_str(out, ",\"cat\":\"sample\",\"s\":\"t\",\"args\":{\"symbol\":");
	json_name(out, location->symbol ?: "");
	buf_str(out, ",\"dso\":");
	json_name(out, location->dso ?: "");
	if (stamp->cpu != NO_CPU)
		buf_printf(out, ",\"cpu\":%d", stamp->cpu);
}

struct track *chart_track(struct chart *chart, const struct stamp *stamp, const char *title)
{
	struct track *track = malloc(sizeof(*track));

	if (!track || !vec_push(&chart->tracks, track)) {
		free(track);
		chart->out->failed = true;
		return NULL;
	}
	*track = (struct track){ stamp->pid, stamp->tid, title ? ++chart->side_ids : 0, .first_ns = UINT64_MAX };
	snprintf(track->title, sizeof(track->title), "%s", title ?: "");
	return track;
}

/* Perfetto names a side track after its first slice, so each gets one that holds all the others. */
void chart_label_tracks(struct chart *chart)
{
	SCOPED_BUF(label);

	vec_each(each, &chart->tracks) {
		struct track *track = *each;
		const struct stamp stamp = { .pid = track->pid, .tid = track->tid };
		const char *comm = map_pointer(&chart->comms, thread_key(&stamp));

		if (!track->side_id || track->first_ns > track->last_ns)
			continue;
		label.size = 0;
		if (is_one_thread(&stamp))
			buf_printf(&label, "%s %u: ", comm && *comm ? comm : "thread", track->tid);
		buf_str(&label, track->title);
		track_slice(chart->out, track, "aside", buf_text(&label), track->first_ns - !!track->first_ns,
			    track->last_ns + 1, NULL);
	}
	chart->out->failed |= label.failed;
}

void chart_fini(struct chart *chart)
{
	map_each(slot, &chart->comms)
		free(slot->pointer);
	map_fini(&chart->comms);
	vec_each(track, &chart->tracks)
		free(*track);
	vec_fini(&chart->tracks);
	scope_fini(&chart->scope);
}

uint64_t track_edge(struct track *track, uint64_t time_ns)
{
	return track->edge_ns = max_u64(time_ns, track->edge_ns + 1);
}

static void add_edge(struct buf *out, struct track *track, char phase, const char *category, const char *name,
		     uint64_t time_ns)
{
	track->first_ns = min_u64(track->first_ns, time_ns);
	track->last_ns = max_u64(track->last_ns, time_ns);
	json_event(out, phase, name, &(struct stamp){ .time_ns = time_ns, .pid = track->pid, .tid = track->tid });
	/* Perfetto puts asynchronous events on one track only if they have one category. */
	if (track->side_id) {
		buf_str(out, ",\"cat\":\"aside\",\"id\":");
		buf_decimal(out, track->side_id);
	} else {
		buf_str(out, ",\"cat\":\"");
		buf_str(out, category);
		buf_char(out, '"');
	}
}

void track_call_edge(struct buf *out, struct track *track, bool is_end, const char *name, uint64_t time_ns)
{
	add_edge(out, track, (track->side_id ? "be" : "BE")[is_end], "call", name, time_ns);
	buf_char(out, '}');
}

void track_slice(struct buf *out, struct track *track, const char *category, const char *name, uint64_t from_ns,
		 uint64_t to_ns, const char *args)
{
	add_edge(out, track, track->side_id ? 'b' : 'X', category, name, from_ns);
	buf_str(out, ",\"dur\":");
	json_microseconds(out, to_ns - from_ns);
	if (args) {
		buf_str(out, ",\"args\":");
		buf_str(out, args);
	}
	buf_char(out, '}');
	if (track->side_id)
		track_call_edge(out, track, true, name, to_ns);
}
