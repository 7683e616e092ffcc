#include "backend/spool/spool_file.h"

#include "backend/perfdata/gap_note.h"
#include "files.h"

#include <sys/stat.h>
#include <unistd.h>

/* Even what cannot be compressed fits one record then. */
#define PIECE_BYTES (56 * KIB)
/* What perf sets aside to unpack a piece into, after what was left of the one before. */
#define UNPACK_BYTES (128 * KIB)
#define ZSTD_LEVEL 1
#define REMEMBERED_ENDS 4096
/* Beyond this, records that tell of losses are kept only as a sum. */
#define MAX_KEPT_LOSSES (256 * KIB)

/* How many records a segment holds, or says were lost. */
static uint64_t records_in(const struct segment *segment)
{
	uint64_t count = segment->kind == SEGMENT_RECORDS || segment->kind == SEGMENT_OVERRUN ? segment->count : 0;

	if (segment->tells_loss)
		record_each(record, segment->data, segment->size)
			count += record_lost_count(record);
	return count;
}

/* Keeps records that tell of losses. Gives the sum of the LOST records for which there was no room. */
static uint64_t keep_losses(struct buf *kept, const void *records, size_t size)
{
	uint64_t count = 0;

	if (size && kept->size < MAX_KEPT_LOSSES && buf_room(kept, size)) {
		buf_add(kept, records, size);
		return 0;
	}
	kept->failed = false;
	record_each(record, records, size)
		count += record_is_echo(record) ? 0 : record_lost_count(record);
	return count;
}

static uint64_t trace_in(const struct segment *segment)
{
	return segment->kind == SEGMENT_AUX ? segment->size : segment->kind == SEGMENT_OVERRUN ? segment->reference : 0;
}

void spool_debt_add(struct spool_debt *debt, const struct segment *segment)
{
	debt->records += records_in(segment);
	debt->trace |= trace_in(segment) > 0;
	if (segment->kind == SEGMENT_LOSSES)
		debt->records += keep_losses(&debt->losses, segment->data, segment->size);
	else if (segment->cpu >= 0)
		debt->cpu = segment->cpu;
}

static void describe_debt(const struct spool_file *file, const struct spool_debt *debt, struct buf *out)
{
	struct live_trailer trailer = { NO_PID, NO_PID, file->body.newest_ns, (uint32_t)debt->cpu,
					.id = capture_sideband_id(file->body.capture) };

	buf_append(out, &debt->losses);
	if (debt->records)
		record_add_lost(out, debt->records, &trailer);
	if (debt->trace)
		record_add_truncation(out, 0, &trailer);
}

static void clear_debt(struct spool_debt *debt)
{
	buf_fini(&debt->losses);
	*debt = (struct spool_debt){ 0 };
}

static void add_compressed(struct spool_file *file, const void *bytes, size_t size)
{
	struct perf_event_header header = { .type = RECORD_COMPRESSED };
	char *room = buf_room(&file->out.text, UINT16_MAX);
	ZSTD_inBuffer from = { bytes, size, 0 };
	ZSTD_outBuffer to = { room, UINT16_MAX, sizeof(header) };

	if (!room || ZSTD_compressStream2(file->compressor, &to, &from, ZSTD_e_flush)) {
		file->out.text.failed = true;
		return;
	}
	header.size = (uint16_t)to.pos;
	memcpy(room, &header, sizeof(header));
	file->out.text.size += to.pos;
}

static void compress_plain(struct spool_file *file)
{
	struct iovec part;

	for (size_t size = PIECE_BYTES; stream_pending(&file->plain); size = PIECE_BYTES) {
		stream_peek(&file->plain, 0, &size, &part, 1);
		add_compressed(file, part.iov_base, size);
		stream_consume(&file->plain, size);
	}
	file->out.text.failed |= file->plain.text.failed;
	file->plain.text.size = file->plain.text_taken = 0;
}

static void write_out(struct spool_file *file)
{
	sink_take(&file->sink, &file->out);
	file->body.written = file->sink.size;
	if (file->ends.count == REMEMBERED_ENDS)
		vec_remove(&file->ends, 1, REMEMBERED_ENDS / 2);
	file->given.offset = file->sink.size;
	if (!file->ends.count || vec_last(&file->ends)->offset != file->sink.size)
		file->out.text.failed |= !vec_push(&file->ends, file->given);
}

void spool_file_begin(struct spool_file *file, int fd, struct capture *capture, bool compress)
{
	const struct declared_event *event;
	SCOPED_BUF(early);

	*file = (struct spool_file){ .fd = fd, .body = { .capture = capture, .indexes = true } };
	sink_init(&file->sink, fd);
	file->body.block_bytes = file->sink.direct && !compress ? SINK_BLOCK : 0;
	/* The features come last, so a file that is never finished would lack them. perf does not look here; we do. */
	pipe_describe(capture, &early);
	file->feature_bytes = 2 * early.size;
	file_start(capture, &early, &file->header, &file->out.text);
	for (size_t i = 0; (event = capture_event(capture, i)); i++)
		buf_append(&file->out.text, &event->trace_info);
	if (compress && (file->compressor = ZSTD_createCCtx()))
		ZSTD_CCtx_setParameter(file->compressor, ZSTD_c_compressionLevel, ZSTD_LEVEL);
	file->out.text.failed |= compress && !file->compressor;
	if (!file->out.text.failed)
		memcpy(file->out.text.data, &file->header, sizeof(file->header));
	write_out(file);
}

void spool_file_add(struct spool_file *file, struct segment *segment)
{
	file->given.records += records_in(segment);
	file->given.aux_bytes += trace_in(segment);
	if (segment->kind == SEGMENT_LOSSES)
		file->given.records += keep_losses(&file->losses, segment->data, segment->size);
	file->given.losses = file->losses.size;
	file->last_cpu = segment->cpu >= 0 ? segment->cpu : file->last_cpu;
	/* perf cannot read trace from inside a compressed record. */
	if (file->compressor && segment->kind != SEGMENT_AUX) {
		body_flush(&file->body, &file->out);
		body_add(&file->body, segment, &file->plain);
		compress_plain(file);
	} else {
		body_add(&file->body, segment, &file->out);
	}
	write_out(file);
}

void spool_file_pay(struct spool_file *file, struct spool_debt *debt)
{
	struct segment segment = { .kind = SEGMENT_LOSSES, .cpu = debt->cpu };
	SCOPED_BUF(records);

	if (!spool_debt_is_owed(debt))
		return;
	describe_debt(file, debt, &records);
	segment.chunk = records.failed ? NULL : chunk_copy(records.data, records.size);
	file->out.text.failed |= !segment.chunk;
	if (!segment.chunk)
		return;
	segment.data = segment.chunk->bytes;
	segment.size = (uint32_t)records.size;
	clear_debt(debt);
	spool_file_add(file, &segment);
}

bool spool_file_is_gone(const struct spool_file *file)
{
	struct stat status;

	return !fstat(file->fd, &status) && !status.st_nlink;
}

static int write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
	ssize_t wrote = pwrite(fd, bytes, size, (off_t)offset);

	return wrote < 0 ? -errno : (size_t)wrote < size ? -ENOSPC : 0;
}

/* Ends the data at this offset, with these last records. */
static int write_end(struct spool_file *file, uint64_t end, const struct buf *last)
{
	const uint32_t compression[] = { 0, 1, ZSTD_LEVEL, 1, UNPACK_BYTES };
	SCOPED_BUF(extra);
	SCOPED_BUF(features);
	int error;

	while (file->body.aux_offsets.count && *vec_last(&file->body.aux_offsets) >= end)
		file->body.aux_offsets.count--;
	if (file->compressor)
		buf_add(&extra, compression, sizeof(compression));
	file->header.data.size = end + last->size - file->header.data.offset;
	file_end(&file->body, &extra, &file->header, &features);
	error = features.failed || last->failed ? -ENOMEM : ftruncate(file->fd, (off_t)end) ? -errno : 0;
	error = error || !last->size ? error : write_at(file->fd, last->data, last->size, end);
	error = error ? error : write_at(file->fd, features.data, features.size, end + last->size);
	file->feature_bytes = features.size;
	return error ? error : write_at(file->fd, &file->header, sizeof(file->header), 0);
}

/* Adds all that the file was given after the mark. */
static void owe_after(const struct spool_file *file, const struct file_mark *mark, struct spool_debt *debt)
{
	debt->records += file->given.records - mark->records;
	debt->trace |= file->given.aux_bytes > mark->aux_bytes;
	debt->cpu = file->last_cpu;
	if (file->losses.size > mark->losses)
		debt->records +=
			keep_losses(&debt->losses, file->losses.data + mark->losses, file->losses.size - mark->losses);
}

/*
 * On a full disk, the last records make way for the features, without which perf reads none, and for the records that
 * tell of this loss. Gives the offset up to which the data was kept, or 0.
 */
static uint64_t salvage(struct spool_file *file, uint64_t written)
{
	for (int tries = 0; tries < 3; tries++) {
		struct spool_debt tail = { 0 };
		SCOPED_BUF(last);

		while (file->ends.count && vec_last(&file->ends)->offset + file->feature_bytes + SINK_BLOCK > written)
			file->ends.count--;
		if (file->ends.count < 2)
			break;
		written = vec_last(&file->ends)->offset;
		owe_after(file, vec_last(&file->ends), &tail);
		describe_debt(file, &tail, &last);
		clear_debt(&tail);
		/* What comes after this file will be missing too, until the disk has room. */
		gap_write_note(&(struct gap){ now_ns(), UNKNOWN, UNKNOWN, ALL_CPUS, .cause = GAP_CUT_SHORT }, &last);
		if (!write_end(file, written, &last))
			return written;
	}
	return 0;
}

int spool_file_end(struct spool_file *file, uint64_t *lost_bytes, struct spool_debt *debt)
{
	bool gone = spool_file_is_gone(file);
	uint64_t kept;
	int error;

	body_flush(&file->body, &file->out);
	write_out(file);
	sink_fini(&file->sink);
	kept = file->sink.size;
	error = gone ? -ENOENT : file->sink.error ? file->sink.error : write_end(file, kept, &(struct buf){ 0 });
	if (error)
		kept = gone ? 0 : salvage(file, min_u64(kept, file->sink.failed_at));
	*lost_bytes = file->sink.size - kept;
	if (!kept)
		owe_after(file, &(struct file_mark){ 0 }, debt);
	if (!kept || file->ends.count < 2)
		file->header.data.size = 0;
	buf_fini(&file->losses);
	fd_close(&file->fd);
	body_fini(&file->body);
	stream_free(&file->plain);
	stream_free(&file->out);
	ZSTD_freeCCtx(file->compressor);
	vec_fini(&file->ends);
	return error;
}
