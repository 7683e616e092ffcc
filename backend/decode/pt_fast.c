#include "backend/decode/pt_fast_state.h"

#ifdef WITH_LIBIPT

#include "backend/decode/pt_settings.h"
#include "backend/decode/pt_sideband.h"
#include "backend/decode/pt_sync.h"
#include "resident.h"

/* One call takes at most this many steps, so that a reader cannot hold a worker for long. */
#define MAX_STEPS 4096
/* No step gives more transfers than this. */
#define STEP_ROOM 3
/* A sprint that runs out of room has to read its packets twice. Few give more moves than this. */
#define SPRINT_ROOM 768

bool pt_fast_accepts(const struct pt_settings *settings)
{
	/* With this erratum, a direct jump out of a filter's range does not say where it went. */
	return !settings->config.errata.skl014 || !settings->filters.count;
}

struct pt_fast *pt_fast_new(struct input *input, const struct pt_config *config)
{
	struct pt_fast *fast = resident_admit(sizeof(*fast)) ? NULL : calloc(1, sizeof(*fast));

	if (!fast)
		return NULL;
	fast->bookmarks = (struct pt_bookmarks){ .block = &fast->block, .returns = &fast->returns };
	fast->atlas = pt_atlas_join(input->names.symbols, &fast->bookmarks);
	if (!fast->atlas) {
		free(fast);
		return NULL;
	}
	fast->graph = &fast->atlas->graph;
	fast->legs = &fast->atlas->legs;
	fast->input = input;
	fast->cyc_may_hide_overflow = config->errata.skd007;
	fast->tip_may_precede_abort = config->errata.bdm64;
	fast->packets.clock.rates = (struct pt_clock_rates){ config->cpuid_0x15_ebx, config->cpuid_0x15_eax,
							     config->mtc_freq, config->nom_freq };
	fast->bits = NO_BITS;
	fast->psb_offset = UINT64_MAX;
	fast->mode = fast->next_mode = X86_64_BIT;
	fast->time_ns = fast->packets.time_ns = input->source.time_ns;
	return fast;
}

void pt_fast_free(struct pt_fast *fast)
{
	if (!fast)
		return;
	pt_atlas_leave(fast->atlas, &fast->bookmarks);
	free(fast);
}

const uint8_t *pt_fast_sizes(struct pt_fast *fast, const struct code_run *run)
{
	return pt_graph_sizes(fast->graph, run->block, run->ip);
}

void pt_fast_read_clock(struct pt_fast *fast)
{
	if (fast->packets.tsc != fast->packets.clock.tsc)
		fast->packets.time_ns =
			max_u64(fast->packets.time_ns, pt_time_of(fast->input, fast->packets.clock.tsc));
	fast->packets.tsc = fast->packets.clock.tsc;
}

static int follow_tasks(struct pt_fast *fast)
{
	int error = 0;

	if (pt_records_due(fast, fast->time_ns)) {
		if (fast->batch->count)
			return STEP_FLUSH;
		error = input_catch_up(fast->input, fast->time_ns);
	}
	fast->may_switch = false;
	pt_fast_follow_space(fast);
	return error ?: STEP_BUSY;
}

static int note_trouble(struct pt_fast *fast)
{
	struct input *input = fast->input;
	const char *error = fast->error;

	if (fast->batch->count)
		return STEP_FLUSH;
	fast->error = NULL;
	if (error)
		return input_note(input, input->used, "error: %s", error);
	fast->overflowed = false;
	return input_note(input, fast->psb_offset - input->offset,
			  "overflow: the CPU dropped trace, after the PSB here");
}

static int synchronise(struct pt_fast *fast)
{
	struct input *input = fast->input;
	uint64_t since_psb = input->offset + input->used - fast->psb_offset;
	int step;

	if (fast->batch->count)
		return STEP_FLUSH;
	/* A damaged packet may have swallowed the start of the next PSB. */
	if (fast->psb_offset != UINT64_MAX && since_psb > PSB_BYTES)
		input->used -= min_u64(min_u64(input->used, PSB_BYTES - 1), since_psb - PSB_BYTES);
	fast->psb_offset = UINT64_MAX;
	step = pt_skip_to_psb(input);
	if (step != STEP_ROW)
		return step;
	fast->place = PLACE_OFF;
	pt_fast_read_packet(fast);
	return STEP_BUSY;
}

static int read_more(struct pt_fast *fast)
{
	if (fast->batch->count)
		return STEP_FLUSH;
	if (!fast->input->closed)
		return input_more(fast->input);
	pt_fast_stop(fast, PLACE_UNSYNCED);
	fast->psb_offset = UINT64_MAX;
	fast->lacks_code = false;
	return fast->batch->count ? STEP_FLUSH : input_more(fast->input);
}

static bool has_goal(const struct pt_fast *fast)
{
	return fast->goal || (fast->bits != NO_BITS && !fast->awaits_tip);
}

static bool can_sprint(const struct pt_fast *fast)
{
	return fast->batch->moves && fast->batch->capacity >= SPRINT_ROOM && fast->block && fast->begun &&
	       !fast->goal && !fast->in_header && !fast->interrupted && !fast->awaits_tip && !fast->item_bytes &&
	       !fast->fup_is_status && !fast->lacks_code && fast->mode == fast->next_mode &&
	       fast->instructions <= INT32_MAX && fast->blocks_run <= MAX_BLOCKS_PER_PACKET && pt_may_run_ahead(fast);
}

static int take_step(struct pt_fast *fast)
{
	if (fast->graph->failed)
		return -ENOMEM;
	if (fast->error || fast->overflowed)
		return note_trouble(fast);
	if (fast->place == PLACE_UNSYNCED)
		return synchronise(fast);
	if (fast->may_switch)
		return follow_tasks(fast);
	if (fast->departure.pending)
		return pt_fast_arrive(fast);
	if (fast->place == PLACE_KNOWN && (int64_t)fast->ip < 0 && pt_records_due(fast, fast->time_ns)) {
		int step = follow_tasks(fast);

		if (step != STEP_BUSY)
			return step;
	}
	if (can_sprint(fast)) {
		if (fast->batch->count + SPRINT_ROOM > fast->batch->capacity)
			return STEP_FLUSH;
		if (pt_sprint(fast))
			return STEP_BUSY;
	}
	if (fast->batch->count + STEP_ROOM > fast->batch->capacity)
		return STEP_FLUSH;
	if (has_goal(fast))
		return pt_fast_approach_goal(fast);
	return pt_fast_read_packet(fast) ? STEP_BUSY : read_more(fast);
}

int pt_fast_next(struct pt_fast *fast, struct flow_batch *batch)
{
	struct source *source = &fast->input->source;
	int step = STEP_BUSY;

	fast->batch = batch;
	pt_atlas_open(fast->atlas, fast->input);
	batch->edition = fast->graph->edition;
	pt_fast_follow_space(fast);
	for (int i = 0; i < MAX_STEPS && step == STEP_BUSY && batch->count + STEP_ROOM <= batch->capacity; i++)
		step = take_step(fast);
	source->time_ns = max_u64(source->time_ns, fast->time_ns);
	if (fast->graph->failed) {
		batch->count = 0;
		return -ENOMEM;
	}
	return batch->count ? STEP_ROW : step;
}

#endif
