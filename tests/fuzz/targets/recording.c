/* Any bytes are refused with a reason, or give a tree whose every file can be read. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	conditions_to_read = size % 3 ? NULL : "from=+1us,to=+1s,last=1h,symbol=main,inline=on";
	read_recording(bytes, size);
	return 0;
}
