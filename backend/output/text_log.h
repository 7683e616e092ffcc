/* A bounded log of lines that readers follow: notices and intervals. Safe from any thread. */
#pragma once

#include "stream.h"

struct text_log;

/* `header` must outlive it. */
struct text_log *text_log_new(const char *header, size_t limit);
struct text_log *text_log_get(struct text_log *log);
void text_log_put(struct text_log *log);
/* A copy of the lines held now. It is not running, so its readers get end of file after the last line. */
struct text_log *text_log_copy(struct text_log *log);
/* The size of the lines that a copy would hold. */
uint64_t text_log_bytes(struct text_log *log);
/* `lines` must hold whole lines, each with its newline. */
void text_log_add(struct text_log *log, const struct buf *lines);
/* Hides what it holds from new readers. */
void text_log_clear(struct text_log *log);
/*
 * Readers of a running log wait for more lines. Those who open a stopped log get end of file after its last line. With
 * `end_readers`, so do the readers that already have it open.
 */
void text_log_set_running(struct text_log *log, bool running, bool end_readers);
struct stream *text_log_open(struct text_log *log, struct job *wake);
