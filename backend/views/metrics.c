/* metrics.prom: every instance's counters and losses, in Prometheus's text format. */
#include "backend/scene/contents.h"
#include "views.h"

#include <inttypes.h>

enum family { TOTAL, RATIO, LOST, TRUNCATED, FAMILIES };

static const struct {
	const char *name, *type, *help;
} families[FAMILIES] = {
	[TOTAL] = { "tracefs_event_total", "counter", "Occurrences of the event, scaled for multiplexing." },
	[RATIO] = { "tracefs_event_running_ratio", "gauge", "Share of its enabled time that the event had a counter." },
	[LOST] = { "tracefs_lost_records_total", "counter", "Records that the kernel dropped." },
	[TRUNCATED] = { "tracefs_aux_truncated_total", "counter", "Times that hardware trace stopped on a full ring." },
};

static void add_label(struct buf *out, const char *key, const char *value)
{
	SCOPED_BUF(plain);

	buf_escaped(&plain, value, strlen(value), "");
	buf_printf(out, "%s=\"", key);
	for (size_t i = 0; i < plain.size; i++) {
		if (plain.data[i] == '"' || plain.data[i] == '\\')
			buf_char(out, '\\');
		buf_char(out, plain.data[i]);
	}
	buf_char(out, '"');
	out->failed |= plain.failed;
}

/* Gives the family's text, ready for the value. */
static struct buf *begin_line(struct buf *lines, enum family family, const struct scene *scene, int cpu,
			      const char *event)
{
	struct buf *out = &lines[family];

	buf_printf(out, "%s{", families[family].name);
	add_label(out, "set", scene_name(scene));
	if (cpu == ALL_CPUS)
		buf_str(out, ",cpu=\"any\"");
	else
		buf_printf(out, ",cpu=\"%d\"", cpu);
	buf_str(out, event ? "," : "");
	if (event)
		add_label(out, "event", event);
	buf_str(out, "} ");
	return out;
}

static void add_counters(struct scene *scene, struct buf *lines)
{
	reading_list readings SCOPED(reading_list_fini) = { 0 };
	struct map written = { 0 };

	lines->failed |= scene_readings(scene, ALL_CPUS, &readings) < 0;
	vec_each(reading, &readings) {
		const struct counts *counts = &reading->counts;
		const char *name = reading->event->name;
		uint64_t key = hash_bytes(name, strlen(name), (uint64_t)reading->cpu);

		/* One series twice would make the scraper drop the whole file. */
		if (!reading->present || map_find(&written, key))
			continue;
		lines->failed |= !map_insert(&written, key);
		if (reading->counted || reading->highest) {
			reading_print_value(reading->event, reading->highest,
					    begin_line(lines, TOTAL, scene, reading->cpu, name));
			buf_char(&lines[TOTAL], '\n');
		}
		if (counts->enabled_ns)
			buf_printf(begin_line(lines, RATIO, scene, reading->cpu, name), "%.6g\n",
				   (double)min_u64(counts->running_ns, counts->enabled_ns) /
					   (double)counts->enabled_ns);
	}
	map_fini(&written);
}

static void add_scene(struct scene *scene, void *context)
{
	struct capture *capture = scene_capture(scene, ALL_CPUS);
	struct buf *lines = context;
	lane_list lanes = { 0 };
	struct stats stats;

	add_counters(scene, lines);
	lines->failed |= scene_lanes(scene, &lanes) < 0;
	vec_each(cpu, &lanes) {
		if (capture_stats(capture, *cpu, &stats))
			continue;
		buf_printf(begin_line(lines, LOST, scene, *cpu, NULL), "%" PRIu64 "\n",
			   stats.values[STAT_LOST_RECORDS]);
		buf_printf(begin_line(lines, TRUNCATED, scene, *cpu, NULL), "%" PRIu64 "\n",
			   stats.values[STAT_AUX_TRUNCATED]);
	}
	vec_fini(&lanes);
	capture_put(capture);
}

void metrics_show(struct scene *scene, int cpu, struct buf *out)
{
	struct buf lines[FAMILIES] = { 0 };

	(void)cpu;
	if (scene_kind(scene) == SCENE_LIVE)
		scenes_each_live(add_scene, lines);
	else
		add_scene(scene, lines);
	for (enum family family = 0; family < FAMILIES; family++) {
		buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", families[family].name, families[family].help,
			   families[family].name, families[family].type);
		buf_append(out, &lines[family]);
		buf_fini(&lines[family]);
	}
}
