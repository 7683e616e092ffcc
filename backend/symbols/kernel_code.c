/*
 * The kernel's code as it was at one moment of a capture. It is read in pieces, from /proc/kcore or a recording's copy
 * of that, and the capture's patches are then done or undone. Each state of a piece is a copy of its own, which never
 * changes, so a decoder may keep whatever it has learned from one.
 */
#include "backend/recording/recording.h"
#include "backend/symbols/carried.h"
#include "backend/symbols/kernel_copy.h"
#include "backend/symbols/reader.h"
#include "files.h"

#include <fcntl.h>
#include <unistd.h>

#define PIECE_BYTES (128 * KIB)
#define MAX_REMEMBERED 65536

/* A range that lies wholly inside, or wholly outside, each BPF program and trampoline of the capture. */
struct piece {
	uint64_t first, last;
	uint64_t generation; /* how often code had been made or freed there */
	bool is_gone; /* a BPF program was made or freed there later, so the bytes that ran are no longer there */
};

static struct piece piece_at(const struct code_history *history, uint64_t address, uint64_t time_ns)
{
	uint64_t first = address / PIECE_BYTES * PIECE_BYTES;
	struct piece piece = { first, first + min_u64(PIECE_BYTES + CODE_OVERLAP_BYTES - 1, UINT64_MAX - first), 0,
			       false };

	vec_each(code, &history->lifetimes) {
		if (code->end <= address) {
			piece.first = max_u64(piece.first, code->end);
		} else if (code->start > address) {
			piece.last = min_u64(piece.last, code->start - 1);
		} else {
			piece.first = max_u64(piece.first, code->start);
			piece.last = min_u64(piece.last, code->end - 1);
			piece.generation += code->time_ns <= time_ns;
			/* The bytes of other code are in the patches that write and erase it. */
			piece.is_gone |= code->is_bpf && code->time_ns > time_ns;
		}
	}
	return piece;
}

/* Opens the file that has the address. Returns NULL, or why there is none. */
static const char *open_source(struct symbols *symbols, const struct space *space, uint64_t address, int *fd,
			       struct image_segment *part)
{
	const struct recording *recording = capture_recording(symbols->capture);
	struct core_part carried;
	struct code_file file;
	const char *reason;
	int error;

	if (!recording || !recording_kcore(recording)) {
		kernel_load(&symbols->kernel, symbols->capture, space);
		if (!symbols->kernel.running)
			return "the code is of a kernel that is not running here";
		*fd = kernel_open_core(address, part);
		return *fd < 0 ? "the kernel's code cannot be read from /proc/kcore" : NULL;
	}
	error = carried_find_core(symbols->capture, address, &carried);
	symbols->failed |= error == -ENOMEM;
	reason = error ? "the recording's kcore lacks the code"
		       : symbols_file_code(symbols, &carried.mapping, address, CODE_MEGABYTES, &file);
	if (reason)
		return reason;
	*part = (struct image_segment){ file.offset, file.size, file.address };
	*fd = open(file.path, O_RDONLY | O_CLOEXEC);
	return *fd < 0 ? CODE_NOT_COPIED : NULL;
}

/* Reads as much of the piece as lies in one part of the source, and sets *start to where that begins. */
static const char *read_piece(struct symbols *symbols, const struct space *space, const struct piece *piece,
			      uint64_t address, struct buf *bytes, uint64_t *start)
{
	int fd SCOPED(fd_close) = -1;
	struct image_segment part = { 0 };
	const char *reason = open_source(symbols, space, address, &fd, &part);
	size_t size;
	ssize_t got;

	if (reason)
		return reason;
	if (piece->is_gone)
		return "the BPF program has been unloaded since";
	*start = max_u64(piece->first, part.address);
	size = min_u64(piece->last - *start + 1, part.size - (*start - part.address));
	got = buf_room(bytes, size) ? pread(fd, bytes->data, size, (off_t)(part.offset + (*start - part.address))) : -1;
	if (got <= 0)
		return CODE_NOT_COPIED;
	bytes->size = (size_t)got;
	kernel_copy_restore(symbols->capture, *start, (uint8_t *)bytes->data, bytes->size);
	return NULL;
}

static const char *read_copy(const struct code_copy *copy, struct buf *bytes, uint64_t *start)
{
	if (!buf_room(bytes, copy->size) || pread(copy->fd, bytes->data, copy->size, 0) != (ssize_t)copy->size)
		return CODE_NOT_COPIED;
	bytes->size = copy->size;
	*start = copy->address;
	return NULL;
}

static uint64_t key_of(uint64_t seed, uint64_t a, uint64_t b, uint64_t c)
{
	const uint64_t parts[] = { a, b, c };

	return hash_bytes(parts, sizeof(parts), seed);
}

static struct code_copy *recall(const struct symbols *symbols, uint64_t key, uint64_t address)
{
	struct code_copy *copy = map_pointer(&symbols->kernel_pieces, key);

	return copy && address - copy->address < copy->size ? copy : NULL;
}

static void remember(struct symbols *symbols, uint64_t key, struct code_copy *copy)
{
	if (symbols->kernel_pieces.count >= MAX_REMEMBERED)
		map_fini(&symbols->kernel_pieces);
	symbols->failed |= !map_set_pointer(&symbols->kernel_pieces, key, copy);
}

/* Any earlier copy of the piece is a better start than the kernel, whose code is further from the trace by now. */
static const char *make_copy(struct symbols *symbols, const struct space *space, const struct piece *piece,
			     uint64_t piece_key, uint64_t address, uint64_t time_ns, struct code_copy **copy)
{
	const struct code_copy *earlier = recall(symbols, piece_key, address);
	uint64_t start = 0;
	SCOPED_BUF(bytes);
	const char *reason = earlier ? read_copy(earlier, &bytes, &start)
				     : read_piece(symbols, space, piece, address, &bytes, &start);

	symbols->failed |= bytes.failed;
	if (reason)
		return reason;
	code_history_apply(&symbols->code_history, start, (uint8_t *)bytes.data, bytes.size, time_ns);
	*copy = symbols_keep_code(symbols, &bytes, start);
	if (!*copy)
		return CODE_NOT_COPIED;
	remember(symbols, piece_key, *copy);
	return address - start < bytes.size ? NULL : "the address is past the end of the kernel's code";
}

const char *symbols_kernel_code(struct symbols *symbols, const struct tasks *tasks, uint64_t address,
				struct code_file *code)
{
	const struct code_history *history = &symbols->code_history;
	uint64_t time_ns = tasks->kernel_changed_ns, piece_key, moment_key;
	int error = code_history_update(&symbols->code_history, symbols->capture);
	struct piece piece = piece_at(history, address, time_ns);
	struct code_copy *copy;

	symbols->failed |= error == -ENOMEM;
	if (error)
		return "the kernel's patches could not be read";
	piece_key = key_of(0, piece.first, piece.last, piece.generation);
	moment_key = key_of(piece_key, 1, time_ns, history->patches.count);
	copy = recall(symbols, moment_key, address);
	if (!copy) {
		/* Most patches are to other pieces, and leave this one's state as it was. */
		size_t past,
			count = code_history_count(history, piece.first, piece.last - piece.first + 1, time_ns, &past);
		uint64_t state_key = key_of(piece_key, 2, past, count);
		const char *reason = NULL;

		copy = recall(symbols, state_key, address);
		if (!copy)
			reason = make_copy(symbols, tasks_space(tasks, NO_PID), &piece, piece_key, address, time_ns,
					   &copy);
		if (reason || !copy)
			return reason ?: CODE_NOT_COPIED;
		remember(symbols, state_key, copy);
		remember(symbols, moment_key, copy);
	}
	*code = (struct code_file){ copy->path, 0, copy->size, copy->address };
	return NULL;
}
