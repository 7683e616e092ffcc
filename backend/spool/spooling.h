/*
 * A spool writes an instance's captures to numbered files on disk. It is an ordinary reader, and runs as a job on the
 * worker threads.
 */
#pragma once

#include "backend/capture/capture.h"
#include "backend/output/text_log.h"
#include "config.h"

struct spool;

/* Each finished file is announced in `notices`. */
int spool_new(const struct spool_settings *settings, struct text_log *notices, struct spool **spool, struct error *err);
/* Queues a capture, to be written after the ones before it. */
void spool_follow(struct spool *spool, struct capture *capture);
/* Gives a mark for spools_await, which is reached when all that the spool has been given so far is written. */
uint64_t spool_mark(struct spool *spool);
/* Tells the spool to write what has been published and then free itself. Gives a mark for that, or 0 for NULL. */
uint64_t spool_finish(struct spool *spool);

#define EVERY_SPOOL UINT64_MAX

/* Waits until the mark is reached or the deadline passes. */
void spools_await(uint64_t mark, uint64_t deadline_ns);
