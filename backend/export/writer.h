/* Writing a capture as perf.data, in the pipe format and in the file format. */
#pragma once

#include "backend/export/export.h"
#include "backend/perfdata/file.h"

/* Writes the data section, which is the same in both formats. */
struct body {
	bool ids_later; /* see build_ids_defer */
	struct capture *capture;
	uint64_t newest_ns, round_ns, released_ns;
	uint64_t first_sample_ns, last_sample_ns; /* 0 before the first; the latter may be of a record just after it */
	VEC(struct segment) piece;                /* AUX segments that wait for the rest of their piece */
	uint64_t written;
	size_t block_bytes; /* if not 0, large segments are aligned in the file as in memory, modulo this size */
	bool indexes;
	VEC(uint64_t) aux_offsets; /* with `indexes`: where in the file each AUXTRACE record is */
};

/* Takes over the segment. Declarations of events are the caller's to write. */
void body_add(struct body *body, struct segment *segment, struct stream *out);
/* Writes out a piece of trace that is still waiting for its end. */
void body_flush(struct body *body, struct stream *out);
void body_fini(struct body *body);

/* Adds the bytes of one feature section, and returns whether it is a feature that we write. */
bool feature_write(struct capture *capture, int feature, struct buf *out);
void feature_add_string(struct buf *out, const char *text);
void cpu_topology_write(struct buf *out);
/* Returns false, and adds nothing, if the kernel has no NUMA. */
bool numa_topology_write(struct buf *out);
/* Adds the name by which perf knows the event, and a NUL. Ours follows with another NUL, if it is a different one. */
void event_name_write(const struct declared_event *event, struct buf *out);
/* Adds the tracepoint formats of the first `count` events, and returns whether any of them is a tracepoint. */
bool tracing_data_write(struct capture *capture, size_t count, struct buf *out);
/* Adds the ids by which an event's records name it, and gives how many. */
size_t event_ids_write(struct capture *capture, size_t index, struct buf *out);
/* Without `look` it opens no file, and writes a table at least as long as the true one. */
void build_ids_write(struct capture *capture, bool look, struct buf *out);
/* Moves a file's end, written with `ids_later`, to the blob. Its build ids are looked up when it is first read. */
int build_ids_defer(struct capture *capture, uint64_t features, struct buf *bytes, struct blob *blob);

int export_recording(const struct recording *recording, int lane, struct blob **blob);
/* Adds the pipe format's records that say what a file's header and feature sections would. */
void pipe_describe(struct capture *capture, struct buf *out);

/*
 * Adds a file's start: room for the header, the events, and the data's first record. The bytes of `aside` go before the
 * data, where perf does not look.
 */
void file_start(struct capture *capture, const struct buf *aside, struct file_header *header, struct buf *out);
/* Makes what follows the data that the header describes. `compression` is that feature's bytes, or empty. */
void file_end(const struct body *body, const struct buf *compression, struct file_header *header, struct buf *out);
/* Adds a file's start to a blob. Gives where to copy the header once it is complete, or NULL. */
uint8_t *file_begin(struct capture *capture, struct file_header *header, struct blob *blob);
/*
 * Adds the table of sections that follows the data, at offset `at`, and the features whose bits are in `present`.
 * The AUX index comes last, and the caller adds `more_index` further bytes of it.
 */
void features_assemble(const struct buf features[FEATURE_COUNT], uint64_t present, uint64_t at, uint64_t more_index,
		       struct buf *out);
