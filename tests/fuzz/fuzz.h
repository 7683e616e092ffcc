/*
 * What the libFuzzer targets share. They see the made-up machine in $FUZZ_MACHINE as both /sys and /, and nothing
 * that they parse is applied: no event opens, and that machine has no uprobe_events.
 */
#pragma once

#include "config.h"

/* The one path outside that machine. It stands for this descriptor. */
#define RECORDING_PATH "/input"
extern int recording_fd;

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#define require(condition, ...) ((condition) ? (void)0 : broken(__VA_ARGS__))
_Noreturn void broken(const char *format, ...) PRINTF(1, 2);

/* A refusal must carry the same errno as its result, and a sentence. Hands the result on. */
int explained(int result, const struct error *err);
/* One write to the control file of a CPU, or of ALL_CPUS. The change needs config_fini either way. */
int parse_script(const char *text, size_t size, int cpu, struct change *change, struct error *err);
/* Works out the attrs that the configuration would open. */
void plan_config(const struct config *config);
/* Mounts the bytes as a recording, without FUSE, and reads the start of every file. False if they are refused. */
bool read_recording(const void *bytes, size_t size);
/* If the target sets this list, which ends with NULL, read_recording reads only the files of these names. */
extern const char *const *files_to_read;
/* If the target sets this, read_recording also reads the folder of this name in where/. */
extern const char *conditions_to_read;
