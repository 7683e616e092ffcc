/* A spool: one more reader of an instance's captures, which writes them to disk. Its work is a job's. */
#pragma once

#include "backend/capture/capture.h"
#include "backend/output/text_log.h"
#include "config.h"

struct spool;

/* Each finished file is announced in `notices`. */
int spool_new(const struct spool_settings *settings, struct text_log *notices, struct spool **spool, struct error *err);
/* Goes on with this capture once the one before has been written. */
void spool_follow(struct spool *spool, struct capture *capture);
/* Gives a mark that covers everything that it has been given so far. */
uint64_t spool_mark(struct spool *spool);
/* It writes what has been published, and then frees itself. Gives a mark for that, or for NULL 0. */
uint64_t spool_finish(struct spool *spool);

#define EVERY_SPOOL UINT64_MAX

/* Waits, up to a time, until a mark has been reached. */
void spools_await(uint64_t mark, uint64_t deadline_ns);
