/* Any bytes are refused with a reason, or give a tree whose every file can be read. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	read_recording(bytes, size);
	return 0;
}
