/*
 * count-instructions RECORDING: prints "COUNT SYMBOL DSO" lines, with tabs, that add up to the instructions that the
 * decoder gives to each function. The summaries share time out by these counts, but no table shows them.
 */
#include "backend/decode/decoders.h"
#include "backend/scene/internal.h"
#include "backend/views/select.h"
#include "budget.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>

struct tally {
	uint64_t instructions;
	struct buf name;
};

static struct tally *tally_of(struct map *tallies, struct input *input, const struct transfer *transfer)
{
	struct tally *tally = map_pointer(tallies, transfer->function);

	if (tally)
		return tally;
	if (!(tally = map_add_zeroed(tallies, transfer->function, sizeof(*tally))))
		errx(1, "out of memory");
	names_add_symbol(input_names(input), transfer->to, &tally->name);
	names_add_dso(input_names(input), transfer->to, &tally->name);
	return tally;
}

static void count_lane(struct input *input)
{
	struct transfer items[256];
	struct transfers batch = { .items = items, .capacity = COUNT_OF(items) };
	struct map tallies = { 0 };
	struct tally *running = NULL;
	int step;

	while ((step = input_next_transfers(input, &batch)) != STEP_END) {
		if (step < 0 || step == STEP_NOTE)
			errx(1, "cannot decode: %s", step < 0 ? strerror(-step) : buf_text(&input_source(input)->note));
		for (size_t i = 0; i < batch.count; i++) {
			if (running)
				running->instructions += items[i].instructions;
			running = items[i].to ? tally_of(&tallies, input, &items[i]) : NULL;
		}
	}
	map_each(slot, &tallies) {
		struct tally *tally = slot->pointer;

		printf("%" PRIu64 "\t%s\n", tally->instructions, buf_text(&tally->name));
		buf_fini(&tally->name);
		free(tally);
	}
	map_fini(&tallies);
}

int main(int argc, char **argv)
{
	struct scene *scene;
	struct error error;
	struct selection all = { .cpu = ALL_CPUS };
	lane_list lanes = { 0 };

	if (argc != 2)
		errx(2, "usage: count-instructions RECORDING");
	budget_init(GIB);
	if (machine_init("/sys", &error) ||
	    scene_open_recording(&(struct recording_options){ .path = argv[1] }, &scene, &error))
		errx(1, "%s", error.text);
	if (select_lanes(scene, &all, &lanes))
		errx(1, "out of memory");
	vec_each(lane, &lanes) {
		struct input *input;

		if (select_trace(&input, scene, &all, *lane, CURSOR_RETAINED, NULL))
			errx(1, "out of memory");
		count_lane(input);
		input_free(input);
	}
	vec_fini(&lanes);
	scene_put(scene);
	return fflush(stdout) != 0;
}
