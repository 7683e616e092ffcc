/*
 * Every file of the tree. A row's index is part of its inode number, but nothing stores that, so rows may be reordered.
 */
#include "fs/tree.h"

#include "error_log.h"
#include "fs/script.h"
#include "machine.h"
#include "summary.h"

/* For the files that describe the mount, and no scene. */
#define MOUNT_VIEW(name, function)                                                                                     \
	static void name(struct scene *scene, int cpu, struct buf *out)                                                \
	{                                                                                                              \
		(void)scene;                                                                                           \
		(void)cpu;                                                                                             \
		function(out);                                                                                         \
	}

static void write_readme(struct buf *out)
{
	buf_str(out, "tracefs: this machine's performance counters and hardware trace, as files.\n"
		     "\n"
		     "  echo events > control                  count the usual events, and profile at 99 Hz\n"
		     "  echo count > control                   only count them\n"
		     "  echo cycles,instructions > control     count these\n"
		     "  cat counters cpu0/counters             the totals, and one CPU's\n"
		     "  echo 'sample cpu-clock' > control      record samples\n"
		     "  cat report lines                       the hottest functions and source lines\n"
		     "  perf script -i - < perf.data           follow them\n"
		     "  echo intel_pt//u > control             trace\n"
		     "  cat cpu0/pt.bin > run.pt               the hardware's bytes\n"
		     "  mkdir snapshots/NAME                   freeze a copy of everything\n"
		     "  mkdir instances/NAME                   an independent set of events\n"
		     "  echo stop > control                    readers get the rest, then end of file\n"
		     "\n"
		     "stats and gaps account for everything lost. error_log explains a refused command.\n"
		     "capabilities says what works here, and available_events lists the names.\n"
		     "\n"
		     "Commands end at a newline or ';'. Those marked * also work in cpuN/control.\n"
		     "\n");
	for (const struct command *command = commands; command->verb; command++)
		buf_printf(out, "  %c %s\n", command->per_cpu ? '*' : ' ', command->usage);
	buf_str(out, "\nThe manual is tracefs(5).\n");
}

MOUNT_VIEW(readme_view, write_readme)
MOUNT_VIEW(capabilities_view, capabilities_show)
MOUNT_VIEW(available_events_view, available_events_show)
MOUNT_VIEW(error_log_view, error_log_show)

const struct file_type file_types[] = {
	{ "README", AT_ROOT, .show = readme_view },
	{ "capabilities", AT_ROOT, .show = capabilities_view },
	{ "available_events", AT_ROOT, .show = available_events_view },
	{ "error_log", AT_ROOT, .show = error_log_view },
	{ "metrics.prom", AT_ROOT, .show = metrics_show, .for_readers = true },
	{ "instances", AT_ROOT, .folder = true, .holds = SCENE_LIVE },
	{ "snapshots", AT_TOP, .folder = true, .holds = SCENE_SNAPSHOT },
	{ "where", AT_TOP | AT_CPU, .folder = true, .selects = true },
	{ "control", AT_TOP | AT_CPU, .show = control_show, .control = true },
	{ "status", AT_TOP, .show = status_show, .for_readers = true, .signals = true },
	{ "notices", AT_TOP, .open = notices_open },
	{ "counters", AT_TOP | AT_CPU, .show = counters_show, .for_readers = true },
	{ "ratios", AT_TOP | AT_CPU, .show = ratios_show, .for_readers = true },
	{ "intervals", AT_TOP, .open = intervals_open },
	{ "stats", AT_TOP | AT_CPU, .show = stats_show, .for_readers = true },
	{ "gaps", AT_TOP | AT_CPU, .show = gaps_show },
	{ "perf.data", AT_TOP | AT_CPU, .open = perf_data_open, .freeze = perf_data_blob },
	{ "samples", AT_TOP | AT_CPU, .open = samples_open, .decoded = true },
	{ "branches", AT_TOP | AT_CPU, .open = branches_open, .decoded = true },
	{ "dsos", AT_TOP, .open = dsos_open, .decoded = true },
	{ "report", AT_TOP, .open = report_open, .decoded = true },
	{ "lines", AT_TOP, .open = lines_open, .decoded = true },
	{ "folded", AT_TOP, .open = folded_open, .decoded = true },
	{ "durations", AT_TOP, .open = durations_open, .decoded = true },
	{ "flame.svg", AT_TOP, .open = flame_open, .decoded = true },
	{ "profile.pb.gz", AT_TOP, .open = pprof_open, .decoded = true },
	{ "memory", AT_TOP, .open = memory_open, .decoded = true },
	{ "timeline.json", AT_TOP, .open = trace_events_open, .decoded = true },
	{ "bundle.tar", AT_TOP, .open = bundle_open, .decoded = true, .frozen_only = true, .whole = true },
	{ "pt.bin", AT_CPU, .tracer = "pt.bin" },
	{ "packets", AT_CPU, .tracer = "pt.bin", .open = packets_open, .decoded = true },
	{ "instructions", AT_CPU, .tracer = "pt.bin", .open = instructions_open, .decoded = true },
	{ "calls", AT_TOP | AT_CPU, .tracer = "pt.bin", .open = calls_open, .decoded = true },
	{ "ptxed.args", AT_CPU, .tracer = "pt.bin", .show = ptxed_args_show },
	{ "sideband.pevent", AT_CPU, .tracer = "pt.bin", .open = pevent_open },
	{ "secondary.pevent", AT_CPU, .tracer = "pt.bin", .open = pevent_secondary_open },
	{ "vdso.so", AT_CPU, .tracer = "pt.bin", .show = vdso_show },
	{ "spe.bin", AT_CPU, .tracer = "spe.bin" },
	{ "spe", AT_TOP | AT_CPU, .tracer = "spe.bin", .open = spe_open, .decoded = true },
	{ "bts.bin", AT_CPU, .tracer = "bts.bin" },
	{ "etm.bin", AT_CPU, .tracer = "etm.bin" },
	{ 0 },
};
