#include "tests/unit/captures.h"

#include "backend/decode/verdicts.h"

#define JIT_ADDRESS 0x7f0000001000
#define KERNEL_ADDRESS 0xffffffff81001000

UnitTest(verdicts, none_is_kept_where_a_jit_may_yet_list_a_name)
{
	static struct verdicts verdicts;
	struct capture *capture = capture_with_lanes(1, MIB, 0);
	const struct selection selection = { .cpu = 0 };
	struct input *input = input_new(cursor_open(capture, 0, CURSOR_ALL, NULL), &selection);

	verdict_keep(&verdicts, input, JIT_ADDRESS, false);
	verdict_keep(&verdicts, input, KERNEL_ADDRESS, false);
	assert_number(verdict_recall(&verdicts, input_names(input), JIT_ADDRESS), ==, -ENOENT);
	assert_number(verdict_recall(&verdicts, input_names(input), KERNEL_ADDRESS), ==, 0);
	input_free(input);
	capture_put(capture);
}
