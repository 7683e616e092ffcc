/* A perf.data file, opened as a capture. What others may ask of it never changes, and needs no lock. */
#pragma once

#include "backend/capture/cursor.h"
#include "backend/machine/elf_file.h"

/* The build id that the file gives for a path, or for [kernel.kallsyms] or [vdso]. */
bool recording_build_id(const struct recording *recording, const char *path, struct build_id *id);
/* The mount's symfs=, or "". */
const char *recording_symfs(const struct recording *recording);
/* The mount's kallsyms=, or NULL. */
const char *recording_kallsyms(const struct recording *recording);
/* Whether event= gave an event's own name, so that the same event on another kind of core is not wanted. */
bool recording_keeps_cores_apart(const struct recording *recording);
/* Of the machine that made it. Records reach readers in our byte order, but not a sample's raw data or stack. */
bool recording_has_samples(const struct recording *recording, size_t event_index);
bool recording_is_big_endian(const struct recording *recording);
size_t recording_long_bytes(const struct recording *recording);

/* For scenes, captures and cursors. */

struct playback;

struct scene;
struct recording_options;
struct blob;

/* Gives the scene its capture, status and events. */
int recording_open(const struct recording_options *options, struct scene *scene, struct error *err);
const uint64_t *recording_event_ids(const struct recording *recording, size_t index, size_t *count);
int recording_perf_data(const struct recording *recording, int lane, struct blob **blob);
int recording_raw(const struct recording *recording, int lane, struct blob **blob);
void recording_free(struct recording *recording);
/* The cursor's next stretch of records, or the tick that follows one. Returns as cursor_next. */
int playback_next(struct cursor *cursor, struct segment *segment);
void playback_free(struct playback *playback);
/* Reads bytes that lie in the file. 0, or -EIO if it has shrunk. */
int recording_read(const struct recording *recording, uint64_t offset, void *bytes, size_t size);
