/* The files stats and gaps. */
#include "backend/output/table.h"
#include "backend/scene/contents.h"
#include "views.h"

#include <inttypes.h>

static const char *const stat_names[STAT_COUNT] = {
	[STAT_DATA_SIZE] = "data_size",
	[STAT_DATA_HEAD] = "data_head",
	[STAT_DATA_TAIL] = "data_tail",
	[STAT_AUX_SIZE] = "aux_size",
	[STAT_AUX_HEAD] = "aux_head",
	[STAT_AUX_TAIL] = "aux_tail",
	[STAT_RECORDS] = "records",
	[STAT_SAMPLES] = "samples",
	[STAT_AUX_BYTES] = "aux_bytes",
	[STAT_LOST_RECORDS] = "lost_records",
	[STAT_AUX_TRUNCATED] = "aux_truncated",
	[STAT_AUX_PARTIAL] = "aux_partial",
	[STAT_AUX_COLLISIONS] = "aux_collisions",
	[STAT_AUX_RESTARTS] = "aux_restarts",
	[STAT_THROTTLES] = "throttles",
	[STAT_BACKLOG_BYTES] = "backlog_bytes",
	[STAT_AUX_FIRST_OFFSET] = "aux_first_offset",
	[STAT_READERS] = "readers",
	[STAT_OVERRUNS] = "overruns",
	[STAT_OVERRUN_BYTES] = "overrun_bytes",
	[STAT_WAKEUPS] = "wakeups",
};

static struct capture *fresh_capture(struct scene *scene, int cpu)
{
	if (scene_kind(scene) == SCENE_LIVE)
		hotplug_check();
	return scene_capture(scene, cpu);
}

void stats_show(struct scene *scene, int cpu, struct buf *out)
{
	struct capture *capture = fresh_capture(scene, cpu);
	struct stats stats;

	capture_stats(capture, cpu, &stats);
	capture_put(capture);
	/* A snapshot's or a recording's files must not change size between reads. */
	if (scene_kind(scene) != SCENE_LIVE)
		stats.values[STAT_READERS] = 0;
	buf_printf(out, "state %s\n", run_state_names[scene_state(scene, cpu)]);
	for (int key = 0; key < STAT_COUNT; key++)
		buf_printf(out, "%s %" PRIu64 "\n", stat_names[key], stats.values[key]);
	buf_printf(out, "complete %d\n", !stats.incomplete);
}

void gaps_show(struct scene *scene, int cpu, struct buf *out)
{
	struct capture *capture = fresh_capture(scene, cpu);
	const struct tracer *tracer = capture_tracer(capture);
	gap_list gaps = { 0 };

	out->failed |= capture_gaps(capture, cpu, &gaps) < 0;
	capture_put(capture);
	buf_str(out, "time_ns\tcpu\tstream\toffset\tsize\tcause\n");
	vec_each(gap, &gaps) {
		table_number(out, gap->time_ns, gap->time_ns != UNKNOWN);
		table_number(out, (uint64_t)gap->cpu, gap->cpu >= 0 && !scene_is_per_thread(scene));
		buf_printf(out, "%s\t", gap->aux && tracer ? tracer->file : "perf.data");
		table_number(out, gap->offset, gap->offset != UNKNOWN);
		table_number(out, gap->size, gap->size != UNKNOWN);
		buf_printf(out, "%s\n", gap_cause_name(gap->cause));
	}
	vec_fini(&gaps);
}
