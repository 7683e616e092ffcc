#include "backend/decode/spe.h"

#include "backend/decode/input_state.h"

#define PACKETS_PER_STEP 256

/* The second version of AUXTRACE_INFO: a header, then these words for each CPU. */
enum { INFO_HEADER_WORDS = 1, INFO_OLD_WORDS = 2 };
enum { CPU_MAGIC, CPU_NUMBER, CPU_PARAMETERS, CPU_MIDR };

uint64_t spe_midr(const struct input *input)
{
	const struct trace_info *info = &input->info;
	const struct capture *capture = input->timeline.capture;
	uint64_t at = info->word_count > INFO_OLD_WORDS ? trace_info_word(info, INFO_HEADER_WORDS) : info->word_count;

	for (; at < info->word_count;
	     at += CPU_MIDR + min_u64(trace_info_word(info, at + CPU_PARAMETERS), info->word_count))
		if (capture_is_per_thread(capture) ||
		    trace_info_word(info, at + CPU_NUMBER) == (uint64_t)input->timeline.selection.cpu)
			return trace_info_word(info, at + CPU_MIDR);
	return strtoull(capture_identity(capture)->cpuid, NULL, 16);
}

static int finish_record(struct spe_reader *reader, struct input *input)
{
	const struct spe_record *record = &reader->record;
	enum spe_field context = spe_has(record, SPE_CONTEXT_EL2) ? SPE_CONTEXT_EL2 : SPE_CONTEXT_EL1;
	bool timed = spe_has(record, SPE_TIMESTAMP) && input->info.conv.valid, damaged = reader->damaged;
	int error;

	reader->given = true;
	reader->damaged = false;
	if (damaged || !(record->present & ~(1U << SPE_TIMESTAMP)))
		return STEP_BUSY;
	input->source.time_ns = NO_TIME;
	input->row_addresses[0] = record->values[SPE_PC];
	error = input_catch_up(input, timed ? time_conv_ns(&input->info.conv, record->values[SPE_TIMESTAMP]) : NO_TIME);
	if (spe_has(record, context) && record->values[context] != input->tid)
		input_set_thread(input, (uint32_t)record->values[context]);
	return error ?: STEP_ROW;
}

static int drop_cut_record(struct spe_reader *reader, struct input *input)
{
	bool told = reader->damaged;

	*reader = (struct spe_reader){ 0 };
	return told ? STEP_BUSY : input_note(input, input->used, "lost a record that was cut short");
}

static int run_out(struct spe_reader *reader, struct input *input)
{
	if (!input->closed || !(reader->record.present || reader->damaged || input_left(input)))
		return input_more(input);
	input->used = input->bytes.size;
	return drop_cut_record(reader, input);
}

int spe_next(struct spe_reader *reader, struct input *input)
{
	struct spe_record *record = &reader->record;

	if (input->info.words && input->info.tracer != &tracer_spe)
		return STEP_END;
	if (reader->given)
		*reader = (struct spe_reader){ 0 };
	for (int i = 0; i < PACKETS_PER_STEP; i++) {
		struct spe_packet packet;
		size_t size = input_left(input) ? spe_parse_packet(input_bytes(input), input_left(input),
								   input->offset + input->used, &packet)
						: 0;

		if (!size)
			return run_out(reader, input);
		/*
		 * No record has a field twice, so this packet begins a new record, and the current one was cut short.
		 */
		if (packet.field < SPE_FIELDS && spe_has(record, packet.field))
			return drop_cut_record(reader, input);
		input->used += size;
		if (packet.field < SPE_FIELDS) {
			record->present |= 1U << packet.field;
			record->values[packet.field] = packet.value;
		}
		if (packet.field == SPE_END || packet.field == SPE_TIMESTAMP)
			return finish_record(reader, input);
		if (packet.field == SPE_BAD && !reader->damaged) {
			reader->damaged = true;
			return input_note(input, input->used - size,
					  "error: an unknown packet, whose record is left out");
		}
	}
	return STEP_BUSY;
}

int spe_next_operation(struct input *input, struct operation *operation)
{
	struct spe_reader *reader = input_state(input, sizeof(*reader), free);
	int step = reader ? spe_next(reader, input) : -ENOMEM;

	if (step == STEP_ROW)
		*operation = (struct operation){ reader->record.values[SPE_PC], reader->record.values[SPE_LATENCY],
						 &reader->record };
	return step;
}
