/* memory: sampled loads and stores, added up by instruction and by where the data came from. */
#include "backend/decode/data_source.h"
#include "backend/decode/spe.h"
#include "backend/recording/event_names.h"
#include "backend/summary/columns.h"
#include "backend/summary/trace_walk.h"
#include "summary.h"

#define HEADER "percent\tsamples\tmean_latency\tmax_latency\top\tsource\tline\tsymbol\tdso\taddress\n"
#define RECORDS_PER_STEP 256
#define MAX_KNOWN_ADDRESSES (1 << 18)
#define NO_EVENT SIZE_MAX

/* One sampled access, from any kind of hardware. Its columns op and source are in the table's `kind`. */
struct access {
	struct symbols *symbols;
	const struct tasks *tasks;
	uint32_t pid;
	uint64_t ip, latency;
};

struct row {
	const char *kind, *site;                       /* the columns op and source, and those from line on */
	uint64_t samples, timed, latency, max_latency; /* `timed` counts the samples that have a latency */
};

struct memory_stream {
	struct stream stream;
	struct scope scope;
	struct timeline *timeline; /* NULL once the samples have been read */
	struct symbols *symbols;
	size_t event; /* the index of the event that the rows are of, or NO_EVENT */
	struct trace_walk walk;
	bool reads_trace;
	size_t midr_lane; /* the walk's `next_lane` when `midr` was read */
	uint64_t midr;
	struct map texts;  /* each distinct kind and site, by its hash */
	struct map sites;  /* by address and the state of its address space */
	struct map row_of; /* by kind and site, one more than the index */
	VEC(struct row) rows;
	struct buf kind, site;
};

/* The table's one copy of this text. NULL without memory. */
static const char *intern(struct memory_stream *memory, struct buf *text)
{
	const char *string = buf_text(text);
	struct map_slot *slot = text->failed ? NULL : map_insert(&memory->texts, hash_bytes(string, text->size, 0));

	if (slot && !slot->pointer)
		slot->pointer = strdup(string);
	return slot ? slot->pointer : NULL;
}

static void describe_site(const struct code_source *source, uint64_t address, struct buf *out)
{
	const struct source_frame *frame = &source->frames[0];

	if (frame->file && frame->line) {
		buf_escaped(out, frame->file, strlen(frame->file), "");
		buf_char(out, ':');
	}
	table_number(out, frame->line, frame->file && frame->line);
	table_name(out, source->location.symbol);
	table_name(out, source->location.dso);
	buf_hex(out, address);
}

/* NULL without memory. */
static const char *site_of(struct memory_stream *memory, const struct access *access)
{
	const struct space *own = tasks_space(access->tasks, access->pid), *kernel = tasks_space(access->tasks, NO_PID);
	/* Versions are unique only within one set of tasks, and each lane of a trace has its own. */
	const uint64_t parts[] = { access->ip, access->pid, own ? own->version : 0, kernel ? kernel->version : 0,
				   memory->walk.turn };
	uint64_t key = hash_bytes(parts, sizeof(parts), 0), address;
	const char *site = map_pointer(&memory->sites, key);
	struct code_source source;

	if (site)
		return site;
	address = symbols_address(access->symbols, access->tasks, access->pid, access->ip);
	if (symbols_source(access->symbols, access->tasks, access->pid, access->ip, &source))
		return NULL;
	memory->site.size = 0;
	describe_site(&source, address, &memory->site);
	site = intern(memory, &memory->site);
	if (memory->sites.count >= MAX_KNOWN_ADDRESSES)
		map_fini(&memory->sites);
	return source.location.provisional || map_set_pointer(&memory->sites, key, (void *)site) ? site : NULL;
}

static int add_access(struct memory_stream *memory, const struct access *access)
{
	const char *texts[] = { intern(memory, &memory->kind), site_of(memory, access) };
	struct map_slot *slot = map_insert(&memory->row_of, hash_bytes(texts, sizeof(texts), 0));
	struct row *row;

	if (!texts[0] || !texts[1] || !slot)
		return -ENOMEM;
	if (!slot->number && !vec_push(&memory->rows, (struct row){ .kind = texts[0], .site = texts[1] }))
		return -ENOMEM;
	slot->number = slot->number ?: memory->rows.count;
	row = &memory->rows.items[slot->number - 1];
	row->samples++;
	row->timed += access->latency > 0;
	row->latency += access->latency;
	row->max_latency = max_u64(row->max_latency, access->latency);
	return 0;
}

/*
 * Events are sampled at different rates, so their latencies cannot be added up. The table is of the first event that
 * has any access, and starts again when it meets one of an earlier event.
 */
static bool takes_event(struct memory_stream *memory, const struct item *item)
{
	if (memory->event != NO_EVENT) {
		struct selection same = { .event = capture_event(memory->scope.capture, memory->event),
					  .cores_apart = memory->scope.selection.cores_apart };

		if (item->event_index != memory->event && !selection_has_event(&same, item->event)) {
			if (item->event_index > memory->event)
				return false;
			memory->rows.count = 0;
			map_fini(&memory->row_of);
		}
	}
	memory->event = min_u64(memory->event, item->event_index);
	return true;
}

static int add_sample(struct memory_stream *memory, const struct item *item, bool selected)
{
	const char *operation;
	struct sample sample;

	if (!item->event || !samples_memory(&item->event->attr.pe))
		return 0;
	if (!sample_parse(&item->event->attr.pe, item->record, &sample)) {
		memory->scope.errors += selected;
		return 0;
	}
	/* IBS samples every kind of instruction, and most touch no memory. */
	operation = data_source_operation(sample.data_source);
	if (!(operation || sample.latency || sample.data_address) || !takes_event(memory, item) || !selected)
		return 0;
	memory->kind.size = 0;
	table_name(&memory->kind, operation);
	data_source_describe(sample.data_source, &memory->kind);
	return add_access(memory, &(struct access){ memory->symbols, timeline_tasks(memory->timeline), item->stamp.pid,
						    sample.ip, sample.latency });
}

static int next_sample(struct memory_stream *memory)
{
	struct item item;
	int result = timeline_next(memory->timeline, &item);

	if (result > 0 && scope_takes(&memory->scope, &item) && scope_covers(&memory->scope, item.stamp.time_ns))
		return add_sample(memory, &item, true) ?: 1;
	/*
	 * A sample that is left out still has a say in the event, so that a filter does not change the table's subject.
	 */
	if (result > 0 && item.kind == ITEM_UNSELECTED && item.header.type == PERF_RECORD_SAMPLE && item.event &&
	    selection_has_event(&memory->scope.selection, item.event))
		return add_sample(memory, &item, false) ?: 1;
	if (result)
		return result;
	timeline_free(memory->timeline);
	memory->timeline = NULL;
	if (memory->event != NO_EVENT) {
		memory->scope.selection.event = capture_event(memory->scope.capture, memory->event);
		memory->reads_trace = memory->scope.shows_trace = false;
	}
	return 1;
}

static int next_operation(struct memory_stream *memory)
{
	struct trace_walk *walk = &memory->walk;
	int step = trace_walk_next(walk, &memory->scope);
	struct stamp stamp;

	if (step != STEP_ROW)
		return step > 0 ? 1 : step;
	stamp = input_stamp(walk->input);
	if (!spe_access(walk->operation.record) || !input_is_selected(walk->input) ||
	    !scope_covers_row(&memory->scope, &stamp))
		return 1;
	if (memory->midr_lane != walk->turn)
		memory->midr = spe_midr(walk->input);
	memory->midr_lane = walk->turn;
	memory->kind.size = 0;
	table_name(&memory->kind, spe_access(walk->operation.record));
	spe_describe_level(walk->operation.record, memory->midr, &memory->kind);
	return add_access(memory, &(struct access){ input_names(walk->input)->symbols, input_tasks(walk->input),
						    stamp.pid, walk->operation.ip, walk->operation.latency })
		       ?: 1;
}

static int compare_rows(const void *first, const void *second)
{
	const struct row *a = first, *b = second;
	int order = compare_u64(b->latency, a->latency) ?: compare_u64(b->samples, a->samples);

	return order ?: strcmp(a->site, b->site) ?: strcmp(a->kind, b->kind);
}

static void write_table(struct memory_stream *memory, struct buf *out)
{
	uint64_t latency = 0, samples = 0;

	vec_sort(&memory->rows, compare_rows);
	vec_each(row, &memory->rows) {
		latency += row->latency;
		samples += row->samples;
	}
	buf_str(out, HEADER);
	vec_each(row, &memory->rows) {
		/* Some events have no latency at all, such as stores before Sapphire Rapids. */
		column_percent(out, latency ? row->latency : row->samples, latency ?: samples);
		table_number(out, row->samples, true);
		if (row->timed)
			buf_printf(out, "%.1f\t", (double)row->latency / (double)row->timed);
		else
			buf_str(out, "-\t");
		table_number(out, row->max_latency, row->timed);
		buf_printf(out, "%s\t%s\n", row->kind, row->site);
	}
	scope_note_loss(&memory->scope, out);
}

static int memory_fill(struct stream *stream, size_t wanted)
{
	struct memory_stream *memory = CONTAINER_OF(stream, struct memory_stream, stream);
	int result = 1;

	(void)wanted;
	for (int i = 0; i < RECORDS_PER_STEP && result > 0; i++)
		result = memory->timeline ? next_sample(memory) : memory->reads_trace ? next_operation(memory) : 0;
	if (!result)
		write_table(memory, &stream->text);
	return result;
}

static void memory_close(struct stream *stream)
{
	struct memory_stream *memory = CONTAINER_OF(stream, struct memory_stream, stream);

	map_each(slot, &memory->texts)
		free(slot->pointer);
	map_fini(&memory->texts);
	map_fini(&memory->sites);
	map_fini(&memory->row_of);
	vec_fini(&memory->rows);
	buf_fini(&memory->kind);
	buf_fini(&memory->site);
	trace_walk_fini(&memory->walk);
	symbols_free(memory->symbols);
	timeline_free(memory->timeline);
	scope_fini(&memory->scope);
	free(memory);
}

static bool has_memory_samples(const struct scope *scope)
{
	const struct declared_event *event;

	for (size_t i = 0; (event = capture_event(scope->capture, i)); i++)
		if (samples_memory(&event->attr.pe) && !event_name_is_tracer(event->name) &&
		    selection_has_event(&scope->selection, event))
			return true;
	return false;
}

struct stream *memory_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	struct memory_stream *memory = calloc(1, sizeof(*memory));
	struct scope *scope = memory ? &memory->scope : NULL;
	bool chose_samples;

	(void)wake;
	if (!memory)
		return NULL;
	memory->stream = (struct stream){ .fill = memory_fill, .close = memory_close, .heavy = true };
	memory->event = NO_EVENT;
	scope_init(scope, scene, selection);
	/* The first sampled event may well have no accesses, so the scope's choice holds only if it was the user's. */
	chose_samples = scope->selection.event;
	scope_widen_event(scope, selection);
	chose_samples &= scope->selection.event != NULL;
	memory->reads_trace = !chose_samples && scope->decoder && scope->decoder->next_operation;
	scope->shows_trace = memory->reads_trace;
	if (!has_memory_samples(scope) ||
	    (!select_timeline(&memory->timeline, scene, &scope->selection, TIMELINE_SAMPLES, CURSOR_RETAINED, NULL) &&
	     (memory->symbols = symbols_new(timeline_capture(memory->timeline)))))
		return &memory->stream;
	stream_free(&memory->stream);
	return NULL;
}
