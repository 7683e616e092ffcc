/* Cutting the data into stretches of whole records. */
#include "backend/recording/internal.h"
#include "errand.h"

#include <unistd.h>

#define LARGEST_RECORD (64 * KIB)
/* Stack dumps full of zeros reach a few hundred to one. */
#define MAX_INFLATION 4096
#define SECTOR_BYTES 512
/* Whole records often end in a field or two that are zero, such as the CPU's number. */
#define USUAL_RECORD_ZEROS 16

int recording_read(const struct recording *recording, uint64_t offset, void *bytes, size_t size)
{
	size_t number = part_number(recording, offset);
	const struct part *part = number ? &recording->parts.items[number - 1] : NULL;
	int result = errand_read(part ? part->fd : recording->fd, offset - (part ? part->offset : 0), bytes, size);

	return result == -ETIMEDOUT ? -EIO : result;
}

static struct perf_event_header header_at(const struct recording *recording, const uint8_t *bytes)
{
	struct perf_event_header header = record_header(bytes);

	if (recording->swapped)
		header = (struct perf_event_header){ __builtin_bswap32(header.type), __builtin_bswap16(header.misc),
						     __builtin_bswap16(header.size) };
	return header;
}

static bool is_compressed(uint32_t type)
{
	return type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2;
}

static uint64_t payload_bytes(const struct recording *recording, struct perf_event_header header, const uint8_t *record)
{
	if (header.type == RECORD_AUXTRACE && header.size >= sizeof(struct auxtrace_record))
		return recorded_u64(recording, record + HEADER_BYTES);
	if (header.type == RECORD_TRACING_DATA && header.size >= HEADER_BYTES + 4)
		return round_up(recorded_u32(recording, record + HEADER_BYTES), 8);
	return 0;
}

static void to_our_order(const struct recording *recording, struct perf_event_header header, uint8_t *record)
{
	if (!recording->swapped)
		return;
	memcpy(record, &header, sizeof(header));
	record_swap(recording, record);
}

/*
 * After a crash, the blocks of a file that never reached the disk read as zeros. The record in which those zeros begin
 * has a good header and wrong fields. It cannot be told for certain from a whole record that ends in zeros of its own,
 * so it is given up if they are unusually many, or if a sector begins among them.
 */
static bool is_torn(const struct recording *recording, uint64_t end)
{
	return end < recording->size &&
	       end > min_u64(recording->zeros_from + USUAL_RECORD_ZEROS, round_up(recording->zeros_from, SECTOR_BYTES));
}

/* A writer that was killed may leave zeros where it had not got to yet, and a crash may leave them in any file. */
static bool is_unwritten(const struct recording *recording, const uint8_t *record, uint64_t offset)
{
	return offset + offsetof(struct perf_event_header, size) >= recording->zeros_from ||
	       (!load_u64(record) && (recording->piped || recording->unfinished));
}

static int end_early(struct scanner *scanner)
{
	scanner->cut = true;
	scanner->at = part_end(scanner->recording, scanner->part);
	return 0;
}

/* Takes the whole records at the start of decompressed bytes, and carries the rest over. */
static int cut_inflated(struct scanner *scanner, struct stretch *stretch, size_t filled, struct error *err)
{
	uint8_t *bytes = stretch->chunk->bytes;

	while (filled - stretch->size >= HEADER_BYTES) {
		struct perf_event_header header = header_at(scanner->recording, bytes + stretch->size);

		if (header.size < HEADER_BYTES || is_compressed(header.type) || header.type == RECORD_AUXTRACE ||
		    header.type == RECORD_TRACING_DATA)
			return error_in_file(err, scanner->at,
					     "a compressed record holds a bad one of type %u and size %u, ending",
					     header.type, header.size);
		if (header.size > filled - stretch->size)
			break;
		to_our_order(scanner->recording, header, bytes + stretch->size);
		stretch->size += header.size;
	}
	scanner->carry.size = 0;
	buf_add(&scanner->carry, bytes + stretch->size, filled - stretch->size);
	return scanner->carry.failed ? error_oom(err) : 1;
}

/* perf compresses all its records as one stream, and a record may begin in one piece and end in the next. */
static int inflate_more(struct scanner *scanner, struct stretch *stretch, struct error *err)
{
	ZSTD_inBuffer in = { scanner->input.data, scanner->input.size, scanner->input_taken };
	ZSTD_outBuffer out = { stretch->chunk->bytes, stretch->chunk->capacity, scanner->carry.size };

	if (!scanner->inflater && !(scanner->inflater = ZSTD_createDStream()))
		return error_oom(err);
	if (scanner->carry.size)
		memcpy(out.dst, scanner->carry.data, scanner->carry.size);
	do {
		size_t result = ZSTD_decompressStream(scanner->inflater, &out, &in);

		if (ZSTD_isError(result))
			return error_in_file(err, scanner->at, "zstd cannot decompress (%s) the record that ends",
					     ZSTD_getErrorName(result));
	} while (in.pos < in.size && out.pos < out.size);
	scanner->input_taken = in.pos;
	scanner->more_output = in.pos < in.size || out.pos == out.size;
	scanner->inflated += out.pos - scanner->carry.size;
	if (scanner->inflated > 64 * MIB + MAX_INFLATION * scanner->at)
		return error_in_file(err, scanner->at, "the data has grown more than %d times by decompression",
				     MAX_INFLATION);
	return cut_inflated(scanner, stretch, out.pos, err);
}

static int begin_inflating(struct scanner *scanner, struct perf_event_header header, struct stretch *stretch,
			   struct error *err)
{
	const uint8_t *body = stretch->chunk->bytes + HEADER_BYTES;
	uint64_t size = header.size - HEADER_BYTES;

	/* The second kind is padded, and so says its own length. */
	if (header.type == RECORD_COMPRESSED2) {
		if (size < 8 || recorded_u64(scanner->recording, body) > size - 8)
			return error_in_file(err, scanner->at, "a compressed record claims more bytes than it has");
		size = recorded_u64(scanner->recording, body);
		body += 8;
	}
	scanner->input.size = scanner->input_taken = 0;
	buf_add(&scanner->input, body, size);
	scanner->at += header.size;
	return scanner->input.failed ? error_oom(err) : inflate_more(scanner, stretch, err);
}

/* Gives 0 with an empty stretch if the first record is not all within `filled`. */
static int cut_plain(struct scanner *scanner, struct stretch *stretch, size_t filled, uint64_t left, struct error *err)
{
	const struct recording *recording = scanner->recording;
	uint8_t *bytes = stretch->chunk->bytes;

	while (filled - stretch->size >= HEADER_BYTES) {
		uint8_t *record = bytes + stretch->size;
		struct perf_event_header header = header_at(recording, record);
		uint64_t payload;

		if (header.size < HEADER_BYTES && !stretch->size && !is_unwritten(recording, record, scanner->at))
			return error_in_file(err, scanner->at, "a record of type %u has the size %u", header.type,
					     header.size);
		if (header.size < HEADER_BYTES || header.size > filled - stretch->size ||
		    (is_compressed(header.type) && stretch->size))
			break;
		payload = payload_bytes(recording, header, record);
		if (payload > left - stretch->size - header.size ||
		    is_torn(recording, scanner->at + stretch->size + header.size + payload))
			break;
		if (is_compressed(header.type))
			return begin_inflating(scanner, header, stretch, err);
		to_our_order(recording, header, record);
		stretch->size += header.size;
		stretch->payload = (struct section){ scanner->at + stretch->size, payload };
		/* What follows an ATTR may need it, even to be put in our byte order. */
		if (payload || header.type == RECORD_ATTR)
			break;
	}
	scanner->at += stretch->size + stretch->payload.size;
	return stretch->size > 0;
}

static int read_plain(struct scanner *scanner, size_t wanted, uint64_t left, struct stretch *stretch, struct error *err)
{
	size_t filled = min_u64(left, min_u64(wanted, STRETCH_BYTES));
	int result;

	if (recording_read(scanner->recording, scanner->at, stretch->chunk->bytes, filled))
		return error_set(err, EIO, "the file has shrunk, or cannot be read, at offset %llu",
				 (unsigned long long)scanner->at);
	result = cut_plain(scanner, stretch, filled, left, err);
	if (!result && filled < min_u64(left, LARGEST_RECORD))
		return read_plain(scanner, LARGEST_RECORD, left, stretch, err);
	return result ? result : end_early(scanner);
}

static int next_in_part(struct scanner *scanner, size_t wanted, struct stretch *stretch, struct error *err)
{
	uint64_t left = part_end(scanner->recording, scanner->part) - scanner->at;
	int result;

	*stretch = (struct stretch){ .offset = scanner->at };
	if (!left && !scanner->more_output) {
		scanner->cut |= scanner->carry.size > 0;
		return 0;
	}
	stretch->chunk = chunk_on_heap(STRETCH_BYTES);
	if (!stretch->chunk)
		return error_oom(err);
	result = scanner->more_output ? inflate_more(scanner, stretch, err)
				      : read_plain(scanner, wanted, left, stretch, err);
	/* Readers hold stretches until their records are in order, so a short one must not keep a large chunk. */
	if (result <= 0 || stretch->size < STRETCH_BYTES / 4) {
		struct chunk *large = stretch->chunk;

		stretch->chunk = result > 0 ? chunk_copy(large->bytes, stretch->size) : NULL;
		chunk_put(large);
	}
	return result > 0 && !stretch->chunk ? error_oom(err) : result;
}

int scanner_next(struct scanner *scanner, size_t wanted, struct stretch *stretch, struct error *err)
{
	const struct recording *recording = scanner->recording;
	int result;

	if (scanner->at > part_end(recording, scanner->part))
		scanner->part = part_number(recording, scanner->at);
	/* Each file of a folder is compressed by itself, and may be cut short by itself. */
	while (!(result = next_in_part(scanner, wanted, stretch, err)) && recording->joined &&
	       scanner->part < recording->parts.count) {
		scanner->part++;
		scanner->carry.size = 0;
		if (scanner->inflater)
			ZSTD_DCtx_reset(scanner->inflater, ZSTD_reset_session_only);
	}
	return result;
}

void scanner_fini(struct scanner *scanner)
{
	ZSTD_freeDStream(scanner->inflater);
	buf_fini(&scanner->input);
	buf_fini(&scanner->carry);
}
