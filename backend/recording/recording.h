/* A perf.data file, opened as a capture. What others may ask of it never changes, and needs no lock. */
#pragma once

#include "backend/capture/cursor.h"
#include "backend/machine/elf_file.h"

/* `file` may be a folder: see folder.c. `symfs` and `kallsyms` may be NULL. */
struct recording_paths {
	const char *file, *symfs, *kallsyms;
};

/* What a file gives besides its records. The caller owns all of it, after a failure too. */
struct opened_recording {
	struct capture *capture;
	struct buf status; /* the lines of the file `status` */
	int64_t modified;  /* in seconds since the epoch */
};

int recording_open(const struct recording_paths *paths, struct opened_recording *opened, struct error *err);

/* The build id that the file gives for a path, or for [kernel.kallsyms] or [vdso]. */
bool recording_build_id(const struct recording *recording, const char *path, struct build_id *id);
/* The mount's symfs=, or "". */
const char *recording_symfs(const struct recording *recording);
/* The .debug of a mounted folder, or NULL. */
const char *recording_cache(const struct recording *recording);
/* A mounted folder's copy of the kernel's code, or NULL. */
const char *recording_kcore(const struct recording *recording);
/* The mount's kallsyms=, or else a mounted folder's own, or NULL. */
const char *recording_kallsyms(const struct recording *recording);
/* What to add to a record's time to get the time of day. False if the file does not say. */
bool recording_realtime_offset(const struct recording *recording, int64_t *offset_ns);
/* The time of its newest sample. With a trace, which lies between switches and AUX records, of any newest record. */
uint64_t recording_newest_time(const struct recording *recording);
bool recording_has_samples(const struct recording *recording, size_t event_index);
/*
 * Whether the machine that made it was. Readers get records in our byte order, except for a sample's raw data and
 * stack.
 */
bool recording_is_big_endian(const struct recording *recording);
size_t recording_long_bytes(const struct recording *recording);
const uint64_t *recording_event_ids(const struct recording *recording, size_t index, size_t *count);
