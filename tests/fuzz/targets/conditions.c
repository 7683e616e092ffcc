/* Any name in where/ is refused with a reason, or gives a folder whose every file can be read. */
#include "tests/fuzz/fuzz.h"

#include "conditions.h"
#include "tests/pt/recording.h"

/* A PSB, a TSC and a PSBEND. */
static const char trace[] = "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202\31\1\2\3\4\0\0\0\2\43";

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct conditions *conditions;
	struct error err = { 0 };
	size_t recording_bytes;
	char *recording;
	FILE *file;
	SCOPED_BUF(name);

	buf_add(&name, bytes, size);
	if (explained(conditions_parse(buf_text(&name), &conditions, &err), &err))
		return 0;
	conditions_free(conditions);
	file = open_memstream(&recording, &recording_bytes);
	require(file, "out of memory");
	made_recording(file, &(struct cpu_settings){ 0 }, "/made", (const uint8_t *)trace, sizeof(trace) - 1);
	require(!fclose(file), "out of memory");
	conditions_to_read = buf_text(&name);
	require(read_recording(recording, recording_bytes), "the recording was refused");
	free(recording);
	return 0;
}
