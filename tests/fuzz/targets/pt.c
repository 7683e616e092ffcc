/*
 * Any PT packets over any code are decoded to the end, with # lines where they make no sense. The input is 2 bytes of
 * tests/pt/random-pt's features, 2 bytes that give the size of the code, the code, and then the trace.
 */
#include "tests/fuzz/fuzz.h"

#include "tests/pt/recording.h"

#include <unistd.h>

#define FUNCTION_BYTES 48

/* Each input gets a new file, as a rebuilt program would be. */
static void write_program(const uint8_t *code, size_t size)
{
	uint32_t functions[MADE_CODE_BYTES / FUNCTION_BYTES + 1];
	size_t count = 0;
	FILE *file = fopen("made.new", "w");

	require(file, "cannot store the code");
	for (uint32_t offset = 0; offset < size; offset += FUNCTION_BYTES)
		functions[count++] = offset;
	made_program(file, code, size, functions, count);
	require(!fclose(file) && !rename("made.new", "made"), "cannot store the code");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const char *const files[] = { "branches", "calls", "folded", NULL };
	uint16_t head[2];
	size_t code_bytes, recording_bytes;
	char *recording;
	FILE *file;

	if (size < sizeof(head))
		return -1;
	memcpy(head, bytes, sizeof(head));
	bytes += sizeof(head);
	size -= sizeof(head);
	code_bytes = min_u64(head[1], size);
	write_program(bytes, code_bytes);
	file = open_memstream(&recording, &recording_bytes);
	require(file, "out of memory");
	made_recording(
		file,
		&(struct cpu_settings){ .mtc = head[0] & 32, .cyc = head[0] & 64, .plain_returns = head[0] & 128 },
		"/made", bytes + code_bytes, size - code_bytes);
	require(!fclose(file), "out of memory");
	files_to_read = files;
	conditions_to_read = size % 4 ? NULL : size % 8 ? "from=+200ns,to=+2us" : "symbol=f000000";
	require(read_recording(recording, recording_bytes), "the recording was refused");
	free(recording);
	return 0;
}
