/* The table `spe`: each operation that Arm SPE sampled. */
#include "backend/decode/spe.h"
#include "backend/output/table.h"
#include "backend/views/select.h"
#include "views.h"

#define HEADER                                                                                                         \
	"time_ns\tcpu\ttid\tpc\top\tlatency\tissue_latency\ttranslation_latency\tdata_va\tdata_"                       \
	"pa\ttarget\tevents\tsource\tsymbol\tpid\tcomm\tdso\taddress\n"

struct spe_decoder {
	struct spe_reader reader;
	uint64_t midr;
};

static int spe_step(struct source *source)
{
	struct spe_decoder *decoder = source->context;

	return spe_next(&decoder->reader, source->input);
}

static void add_measurements(const struct spe_record *record, uint64_t midr, struct buf *out)
{
	static const enum spe_field addresses[] = { SPE_DATA_VA, SPE_DATA_PA, SPE_TARGET };

	table_address(out, record->values[SPE_PC], spe_has(record, SPE_PC));
	spe_describe_operation(record, out);
	buf_char(out, '\t');
	for (enum spe_field field = SPE_LATENCY; field <= SPE_TRANSLATION_LATENCY; field++)
		table_number(out, record->values[field], spe_has(record, field));
	for (size_t i = 0; i < COUNT_OF(addresses); i++)
		table_address(out, record->values[addresses[i]], spe_has(record, addresses[i]));
	spe_describe_events(record, out);
	buf_char(out, '\t');
	spe_describe_source(record, midr, out);
	buf_char(out, '\t');
}

static void spe_print(struct source *source, struct buf *out)
{
	struct spe_decoder *decoder = source->context;
	struct input *input = source->input;
	struct stamp stamp = input_stamp(input);
	const struct thread *thread = tasks_thread(input_tasks(input), stamp.tid);
	uint64_t pc = decoder->reader.record.values[SPE_PC];

	decoder->midr = decoder->midr ?: spe_midr(input);
	input_add_stamp(input, out);
	add_measurements(&decoder->reader.record, decoder->midr, out);
	names_add_symbol(input_names(input), pc, out);
	table_number(out, stamp.pid, stamp.pid != NO_PID);
	table_name(out, thread ? thread->comm : NULL);
	names_add_dso(input_names(input), pc, out);
	table_address(out, symbols_address(input_names(input)->symbols, input_tasks(input), stamp.pid, pc),
		      spe_has(&decoder->reader.record, SPE_PC));
	out->failed |= symbols_error(input_names(input)->symbols) < 0;
	table_end(out);
}

struct stream *spe_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	static const struct trace_table type = { sizeof(struct spe_decoder), spe_step, spe_print, decoder_free };

	return merge_open_decoders(HEADER, &type, scene, selection, wake);
}
