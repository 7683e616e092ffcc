#include "backend/spool/spool_file.h"

#include "files.h"

#include <unistd.h>

/* Even what cannot be compressed fits one record then. */
#define PIECE_BYTES (56 * KIB)
/* What perf sets aside to unpack a piece into, after what was left of the one before. */
#define UNPACK_BYTES (128 * KIB)
#define ZSTD_LEVEL 1
#define REMEMBERED_ENDS 4096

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
		stream_peek(&file->plain, &size, &part, 1);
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
	if (!file->ends.count || *vec_last(&file->ends) != file->sink.size)
		file->out.text.failed |= !vec_push(&file->ends, file->sink.size);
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

static int write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
	ssize_t wrote = pwrite(fd, bytes, size, (off_t)offset);

	return wrote < 0 ? -errno : (size_t)wrote < size ? -ENOSPC : 0;
}

/* Ends the data at this offset. */
static int write_end(struct spool_file *file, uint64_t end)
{
	const uint32_t compression[] = { 0, 1, ZSTD_LEVEL, 1, UNPACK_BYTES };
	SCOPED_BUF(extra);
	SCOPED_BUF(features);
	int error;

	while (file->body.aux_offsets.count && *vec_last(&file->body.aux_offsets) >= end)
		file->body.aux_offsets.count--;
	if (file->compressor)
		buf_add(&extra, compression, sizeof(compression));
	file->header.data.size = end - file->header.data.offset;
	file_end(&file->body, &extra, &file->header, &features);
	error = features.failed ? -ENOMEM : ftruncate(file->fd, (off_t)end) ? -errno : 0;
	error = error ? error : write_at(file->fd, features.data, features.size, end);
	file->feature_bytes = features.size;
	return error ? error : write_at(file->fd, &file->header, sizeof(file->header), 0);
}

/* On a full disk, the last records make way for the features, without which perf reads none. */
static uint64_t salvage(struct spool_file *file, uint64_t written)
{
	for (int tries = 0; tries < 3; tries++) {
		while (file->ends.count && *vec_last(&file->ends) + file->feature_bytes + SINK_BLOCK > written)
			file->ends.count--;
		if (!file->ends.count)
			break;
		written = *vec_last(&file->ends);
		if (!write_end(file, written))
			return written;
	}
	return 0;
}

int spool_file_end(struct spool_file *file, uint64_t *lost_bytes)
{
	uint64_t kept;
	int error;

	body_flush(&file->body, &file->out);
	write_out(file);
	sink_fini(&file->sink);
	kept = file->sink.size;
	error = file->sink.error ? file->sink.error : write_end(file, kept);
	if (error)
		kept = salvage(file, min_u64(kept, file->sink.failed_at));
	*lost_bytes = file->sink.size - kept;
	if (file->ends.count < 2)
		file->header.data.size = 0;
	fd_close(&file->fd);
	body_fini(&file->body);
	stream_free(&file->plain);
	stream_free(&file->out);
	ZSTD_freeCCtx(file->compressor);
	vec_fini(&file->ends);
	return error;
}
