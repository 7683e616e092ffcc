/* Any list is refused with a reason, or gives events whose own text names the same event again. */
#include "tests/fuzz/fuzz.h"

static void require_same_again(const struct event *event)
{
	event_list again SCOPED(event_list_fini) = { 0 };
	const struct event *twin;
	struct error err;

	require(!event_list_parse(event->text, &again, &err), "'%s' is refused: %s", event->text, err.text);
	require(again.count == 1, "'%s' is %zu events", event->text, again.count);
	twin = again.items[0].event;
	require(event->encodings.count && twin->encodings.count == event->encodings.count &&
			!memcmp(twin->encodings.items->config, event->encodings.items->config, 4 * sizeof(uint64_t)) &&
			twin->attr.sample_period == event->attr.sample_period && !strcmp(twin->name, event->name),
		"'%s' is another event the second time", event->text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	event_list events SCOPED(event_list_fini) = { 0 };
	struct error err = { 0 };
	SCOPED_BUF(text);

	buf_add(&text, bytes, size);
	if (!explained(event_list_parse(buf_text(&text), &events, &err), &err))
		vec_each(listed, &events)
			require_same_again(listed->event);
	return 0;
}
