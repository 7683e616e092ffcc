#include "backend/summary/durations.h"

#include "backend/output/table.h"
#include "summary.h"

/*
 * A histogram has 128 buckets for each power of two, so the middle of a bucket is within 1/256 of any value in it. Only
 * buckets that are used take memory, and a function can use fewer than 7,500.
 */
#define PRECISION_BITS 7
#define BUCKET_BITS 16

struct durations_stream {
	struct stream stream;
	struct durations durations;
	struct duration_source *sources[2];
	size_t next_source;
};

static uint64_t bucket_of(uint64_t ns)
{
	uint64_t shift = (uint64_t)(63 - __builtin_clzll(ns | 1 << PRECISION_BITS) - PRECISION_BITS);

	return (shift << PRECISION_BITS) + (ns >> shift);
}

static uint64_t middle_of(uint64_t bucket)
{
	uint64_t shift = max_u64(bucket >> PRECISION_BITS, 1) - 1;

	return ((bucket - (shift << PRECISION_BITS)) << shift) + ((uint64_t)1 << shift) / 2;
}

static struct duration_row *row_for(struct durations *durations, uint64_t key, const char *name)
{
	const struct map_slot *slot = map_find(&durations->row_of, key);
	struct duration_row row = { .min_ns = UINT64_MAX };

	if (slot)
		return &durations->rows.items[slot->number];
	row.name = strdup(name);
	if (row.name && vec_reserve(&durations->rows, 1) &&
	    map_set_number(&durations->row_of, key, durations->rows.count)) {
		durations->rows.items[durations->rows.count++] = row;
		return vec_last(&durations->rows);
	}
	free(row.name);
	return NULL;
}

void durations_add(struct durations *durations, uint64_t key, const char *name, const struct stamp *end,
		   uint64_t duration_ns)
{
	struct duration_row *row = row_for(durations, key, name);
	uint64_t index = row ? (uint64_t)(row - durations->rows.items) : 0;
	struct map_slot *bucket = map_insert(&durations->buckets, index << BUCKET_BITS | bucket_of(duration_ns));

	if (!row || !bucket) {
		durations->failed = true;
		return;
	}
	bucket->number++;
	if (!row->calls++ || duration_ns > row->max_ns) {
		row->max_ns = duration_ns;
		row->slowest = *end;
	}
	row->total_ns += duration_ns;
	row->min_ns = min_u64(row->min_ns, duration_ns);
}

static int compare_buckets(const void *a, const void *b)
{
	return compare_u64(((const struct map_slot *)a)->key, ((const struct map_slot *)b)->key);
}

/* A percentile is the call of that rank, rounded up. `before` calls were shorter than those in this bucket. */
static void take_percentile(const struct duration_row *row, const struct map_slot *bucket, uint64_t before,
			    uint64_t percent, uint64_t *ns)
{
	uint64_t rank = (row->calls * percent + 99) / 100, middle = middle_of(bucket->key % (1 << BUCKET_BITS));

	if (rank <= before || rank > before + bucket->number)
		return;
	*ns = rank == row->calls ? row->max_ns
	      : rank == 1        ? row->min_ns
				 : min_u64(max_u64(middle, row->min_ns), row->max_ns);
}

static bool find_percentiles(struct durations *durations)
{
	VEC(struct map_slot) buckets = { 0 };
	uint64_t before = 0;

	if (!vec_reserve(&buckets, durations->buckets.count + 1))
		return false;
	map_each(slot, &durations->buckets)
		buckets.items[buckets.count++] = *slot;
	vec_sort(&buckets, compare_buckets);
	vec_each(bucket, &buckets) {
		struct duration_row *row = &durations->rows.items[bucket->key >> BUCKET_BITS];

		take_percentile(row, bucket, before, 50, &row->p50_ns);
		take_percentile(row, bucket, before, 99, &row->p99_ns);
		before = before + bucket->number == row->calls ? 0 : before + bucket->number;
	}
	vec_fini(&buckets);
	return true;
}

static int compare_rows(const void *a, const void *b)
{
	const struct duration_row *left = a, *right = b;

	return compare_u64(right->total_ns, left->total_ns) ?: strcmp(left->name, right->name);
}

static void write_table(struct durations *durations, struct buf *out)
{
	out->failed |= !find_percentiles(durations);
	vec_sort(&durations->rows, compare_rows);
	buf_str(out, "name\tcalls\ttotal_ns\tmin_ns\tp50_ns\tp99_ns\tmax_ns\tmax_tid\tmax_time_ns\n");
	vec_each(row, &durations->rows) {
		const uint64_t numbers[] = { row->calls,  row->total_ns, row->min_ns,
					     row->p50_ns, row->p99_ns,   row->max_ns };

		table_name(out, row->name);
		for (size_t i = 0; i < COUNT_OF(numbers); i++)
			table_number(out, numbers[i], true);
		table_number(out, row->slowest.tid, row->slowest.tid != NO_PID);
		table_number(out, row->slowest.time_ns, true);
		table_end(out);
	}
	scope_note_loss(&durations->scope, out);
}

static int durations_fill(struct stream *stream, size_t wanted)
{
	struct durations_stream *summary = CONTAINER_OF(stream, struct durations_stream, stream);
	struct duration_source *source;
	int result;

	(void)wanted;
	if (summary->durations.failed)
		return -ENOMEM;
	if (summary->next_source == COUNT_OF(summary->sources)) {
		write_table(&summary->durations, &stream->text);
		return 0;
	}
	source = summary->sources[summary->next_source];
	result = source ? source->step(source) : 0;
	summary->next_source += !result;
	return result < 0 ? result : 1;
}

static void durations_close(struct stream *stream)
{
	struct durations_stream *summary = CONTAINER_OF(stream, struct durations_stream, stream);
	struct durations *durations = &summary->durations;

	for (size_t i = 0; i < COUNT_OF(summary->sources); i++)
		if (summary->sources[i])
			summary->sources[i]->free(summary->sources[i]);
	vec_each(row, &durations->rows)
		free(row->name);
	vec_fini(&durations->rows);
	map_fini(&durations->row_of);
	map_fini(&durations->buckets);
	scope_fini(&durations->scope);
	free(summary);
}

struct stream *durations_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	struct durations_stream *summary = calloc(1, sizeof(*summary));
	struct scope *scope;

	(void)wake;
	if (!summary)
		return NULL;
	summary->stream = (struct stream){ .fill = durations_fill, .close = durations_close, .heavy = true };
	scope = &summary->durations.scope;
	scope_init(scope, scene, selection);
	/* Other summaries are about one event. This one is about all, unless the reader has chosen one. */
	scope_widen_event(scope, selection);
	summary->sources[0] = durations_from_pairs(&summary->durations);
	summary->sources[1] = durations_from_calls(&summary->durations);
	return &summary->stream;
}
