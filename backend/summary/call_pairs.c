#include "backend/summary/call_pairs.h"

#include "backend/decode/pairing.h"
#include "backend/decode/sample_filter.h"
#include "backend/machine/syscall_names.h"
#include "backend/summary/blind_spots.h"
#include "events.h"

#include <inttypes.h>
#include <stdio.h>

#define RECORDS_PER_STEP 1024
/* Where raw_syscalls has the call's number: after the fields that all tracepoints share. */
#define SYSCALL_NUMBER_OFFSET 8

enum end_kind { END_NONE, END_PROBE, END_SYSCALL, END_ANY_SYSCALL };

/* What one event's samples say: that this function was entered, or has returned. */
struct call_end {
	enum end_kind kind;
	bool is_return;
	char *name;
	uint64_t function;
	bool chosen; /* this event is selected, or the one for the call's other end */
};

struct call_pairs {
	struct pair_sink *sink;
	VEC(struct call_end) ends; /* by the event's index */
	struct timeline *timeline;
	struct blind_spots spots;
	struct pairing pairing;
	struct sample_filter *filter;
	bool failed;
	bool native; /* it was recorded on our architecture, whose system calls we can name */
};

static uint64_t hash_text(const char *text, size_t length)
{
	return hash_bytes(text, length, 0);
}

static bool describe_probe(const char *text, struct call_end *end)
{
	const char *path = strchr(text, ':') + 1, *stop = text + event_probe_length(text);
	const char *function = memchr(path, ':', (size_t)(stop - path));

	if (!function || *stop == '+')
		return true;
	*end = (struct call_end){ END_PROBE, has_prefix_nocase(text, "uret"),
				  strndup(function + 1, (size_t)(stop - function - 1)),
				  hash_text(path, (size_t)(stop - path)), false };
	return end->name;
}

/* `rest` follows sys_enter_ or sys_exit_. */
static bool describe_syscall(const char *rest, bool is_return, struct call_end *end)
{
	char *name;

	if (asprintf(&name, "syscalls:%.*s", (int)strcspn(rest, ":/"), rest) < 0)
		return false;
	*end = (struct call_end){ END_SYSCALL, is_return, name, hash_text(name, strlen(name)), false };
	return true;
}

/* False without memory. */
static bool describe(const struct declared_event *event, struct call_end *end)
{
	const char *text = event->name;

	if (event->attr.pe.type != PERF_TYPE_TRACEPOINT || event->attr.pe.freq || event->attr.pe.sample_period != 1)
		return true;
	if (has_prefix_nocase(text, "uprobe:") || has_prefix_nocase(text, "uretprobe:"))
		return describe_probe(text, end);
	if (has_prefix_nocase(text, "syscalls:sys_enter_"))
		return describe_syscall(text + strlen("syscalls:sys_enter_"), false, end);
	if (has_prefix_nocase(text, "syscalls:sys_exit_"))
		return describe_syscall(text + strlen("syscalls:sys_exit_"), true, end);
	if (has_prefix_nocase(text, "raw_syscalls:sys_"))
		*end = (struct call_end){ .kind = END_ANY_SYSCALL,
					  .is_return = has_prefix_nocase(text, "raw_syscalls:sys_exit") };
	return true;
}

/* A 32-bit program numbers its calls differently, so a number gets a name only if the sample rules that out. */
static bool name_any_syscall(const struct call_pairs *pairs, const struct sample *sample, struct call_end *end,
			     char name[64])
{
	const char *known = NULL;
	uint64_t number;

	if (sample->raw_size < SYSCALL_NUMBER_OFFSET + sizeof(number))
		return false;
	number = load_u64(sample->raw + SYSCALL_NUMBER_OFFSET);
	if (pairs->native && sample->register_abi == PERF_SAMPLE_REGS_ABI_64)
		known = syscall_name(number);
	if (known)
		snprintf(name, 64, "syscalls:%s", known);
	else
		snprintf(name, 64, "syscalls:%" PRId64, (int64_t)number);
	end->name = name;
	end->function = hash_text(name, strlen(name));
	return true;
}

static void choose_ends(struct call_pairs *pairs)
{
	const struct scope *scope = pairs->sink->scope;

	for (size_t i = 0; i < pairs->ends.count; i++) {
		const struct call_end *selected = &pairs->ends.items[i];

		if (!selection_has_event(&scope->selection, capture_event(scope->capture, i)))
			continue;
		vec_each(end, &pairs->ends)
			end->chosen |= end->kind == selected->kind && end->function == selected->function;
	}
}

/* At a return the function has already left the stack, so symbol= must look at its name too. */
static bool is_selected(struct call_pairs *pairs, const struct item *item, const struct call_end *end)
{
	const struct selection *selection = &pairs->sink->scope->selection;
	int result;

	if (!end->chosen || !selection_has_row(selection, &item->stamp) ||
	    !selection_has_thread(selection, timeline_tasks(pairs->timeline), item->stamp.tid))
		return false;
	if (selection_has_symbol(selection, end->name))
		return true;
	result = sample_filter_passes(&pairs->filter, pairs->timeline, selection, item);
	pairs->failed |= result < 0;
	return result > 0;
}

static void finish_call(struct call_pairs *pairs, const struct item *item, const struct call_end *end,
			uint64_t entered_ns)
{
	const struct stamp *stamp = &item->stamp;

	if (entered_ns == NO_TIME || stamp->time_ns < entered_ns || !is_selected(pairs, item, end))
		return;
	if (blind_times_overlap(&pairs->spots.list, entered_ns, stamp->time_ns))
		pairs->sink->scope->unsure_calls++;
	else
		pairs->sink->add(pairs->sink, &(struct paired_call){ end->function, end->name, entered_ns, stamp,
								     timeline_tasks(pairs->timeline) });
}

static void add_sample(struct call_pairs *pairs, const struct item *item)
{
	struct call_end end = pairs->ends.items[item->event_index];
	uint64_t frame = 0, key;
	struct sample sample;
	char name[64];

	if (end.kind == END_NONE)
		return;
	if (!sample_parse(&item->event->attr.pe, item->record, &sample) ||
	    (end.kind == END_PROBE && !pairing_frame(&sample, end.is_return, &frame)) ||
	    (end.kind == END_ANY_SYSCALL && !name_any_syscall(pairs, &sample, &end, name))) {
		pairs->sink->scope->errors++;
		return;
	}
	key = pairing_key(item->stamp.tid, end.function, frame);
	if (end.is_return)
		finish_call(pairs, item, &end, pairing_return(&pairs->pairing, key));
	else
		pairs->failed |= !pairing_enter(&pairs->pairing, key, item->stamp.time_ns);
}

int call_pairs_step(struct call_pairs *pairs)
{
	struct item item;
	int result = 1;

	if (pairs->spots.timeline)
		return blind_spots_step(&pairs->spots) ?: 1;
	for (int i = 0; i < RECORDS_PER_STEP && (result = timeline_next(pairs->timeline, &item)) > 0; i++) {
		if (item.kind == ITEM_OVERRUN)
			pairing_fini(&pairs->pairing);
		if (scope_takes(pairs->sink->scope, &item) && item.event_index < pairs->ends.count)
			add_sample(pairs, &item);
	}
	return pairs->failed ? -ENOMEM : result;
}

void call_pairs_free(struct call_pairs *pairs)
{
	if (!pairs)
		return;
	vec_each(end, &pairs->ends)
		free(end->name);
	vec_fini(&pairs->ends);
	timeline_free(pairs->timeline);
	blind_spots_fini(&pairs->spots);
	pairing_fini(&pairs->pairing);
	sample_filter_free(pairs->filter);
	free(pairs);
}

int call_pairs_new(struct call_pairs **result, struct pair_sink *sink)
{
	struct call_pairs *pairs = calloc(1, sizeof(*pairs));
	const struct selection all = { .cpu = ALL_CPUS };
	const struct scope *scope = sink->scope;
	const struct declared_event *event;
	bool has_returns = false, failed = false;

	*result = NULL;
	if (!pairs)
		return -ENOMEM;
	pairs->sink = sink;
	pairs->native = !strcmp(capture_identity(scope->capture)->arch, machine_identity()->arch);
	for (size_t i = 0; !failed && (event = capture_event(scope->capture, i)); i++) {
		failed = !vec_push(&pairs->ends, (struct call_end){ 0 }) || !describe(event, vec_last(&pairs->ends));
		has_returns |= !failed && vec_last(&pairs->ends)->is_return;
	}
	if (has_returns && !failed) {
		choose_ends(pairs);
		failed = select_timeline(&pairs->timeline, scope->scene, &all, TIMELINE_SAMPLES, CURSOR_RETAINED,
					 NULL) ||
			 blind_spots_init(&pairs->spots, scope);
	}
	if (has_returns && !failed)
		*result = pairs;
	else
		call_pairs_free(pairs);
	return failed ? -ENOMEM : 0;
}
