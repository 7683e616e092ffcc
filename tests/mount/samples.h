/* What the tests of samples and of symbols share. */
#pragma once

#include "tests/support/rig.h"

/* Runs `perf record` with those arguments, into $TMP/run.data. */
static inline void record(const char *arguments)
{
	sh("cd $TMP; rm -f run.data; perf record -q --no-bpf-event -o run.data %s", arguments);
}

/* Mounts $TMP/run.data, in place of whatever is mounted. */
static inline void mount_recording(const char *options)
{
	if (exists("$MNT/status"))
		unmount();
	mount_by(text("\"$TRACEFS\" $TMP/run.data $MNT -o %s", options));
}

/* Those columns of `samples`, as cut numbers them, without the header. */
static inline char *sample_columns(const char *numbers)
{
	return sh("tail -n +2 samples | cut -f %s", numbers);
}
