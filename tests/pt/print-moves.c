/*
 * print-moves sprint|careful RECORDING: prints the decoder's moves (backend/decode/batch.h), which no table shows. Each
 * line has INSTRUCTIONS KIND ENTERS ADDRESS TIME SYMBOL DSO, with tabs. A careful decoder takes every step as it does
 * for `branches`, because its batches are too small to sprint in.
 */
#include "backend/decode/decoders.h"
#include "backend/scene/internal.h"
#include "backend/views/select.h"
#include "budget.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#define LARGE_BATCH 1024

static void print_lane(struct input *input, size_t capacity)
{
	static struct move moves[LARGE_BATCH];
	struct callees callees = CALLEES_INIT;
	struct flow_batch batch = { .moves = moves, .capacity = capacity, .input = input, .callees = &callees };
	struct buf *note = &input_source(input)->note;
	int step;

	while ((step = input_next_batch(input, &batch)) != STEP_END) {
		if (step < 0)
			errx(1, "cannot decode: %s", strerror(-step));
		fputs(buf_text(note), stdout);
		note->size = 0;
		for (const struct move *move = moves; move < moves + batch.count; move++)
			printf("%" PRIu32 "\t%d\t%d\t%#" PRIx64 "\t%" PRIu64 "\t%.*s", move->instructions, move->kind,
			       move->enters, move->address, move->time_ns,
			       move->callee ? (int)move->callee->columns_size : 4,
			       move->callee ? move->callee->columns : "-\t-\n");
	}
	batch_fini(&batch);
	callees_fini(&callees);
}

int main(int argc, char **argv)
{
	struct scene *scene;
	struct error error;
	struct selection all = { .cpu = ALL_CPUS };
	lane_list lanes = { 0 };

	if (argc != 3)
		errx(2, "usage: print-moves sprint|careful RECORDING");
	budget_init(GIB);
	if (machine_init("/sys", &error) ||
	    scene_open_recording(&(struct recording_options){ .path = argv[2] }, &scene, &error))
		errx(1, "%s", error.text);
	if (select_lanes(scene, &all, &lanes))
		errx(1, "out of memory");
	vec_each(lane, &lanes) {
		struct input *input;

		if (select_trace(&input, scene, &all, *lane, CURSOR_RETAINED, NULL))
			errx(1, "out of memory");
		print_lane(input, strcmp(argv[1], "careful") ? LARGE_BATCH : MIN_BATCH_ITEMS);
		input_free(input);
	}
	vec_fini(&lanes);
	scene_put(scene);
	return fflush(stdout) != 0;
}
