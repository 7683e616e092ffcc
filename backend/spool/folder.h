/* A spool's numbered files in the spool= folder, made and removed with the rights of whoever asked for them. */
#pragma once

#include "config.h"
#include "credentials.h"

#define SPOOL_FILE_NAME_BYTES (SPOOL_NAME_BYTES + 32)

struct spool_folder {
	int fd;
	struct credentials user;
	struct spool_settings settings;
	uint64_t number;        /* of the newest file */
	VEC(uint64_t) finished; /* ours, oldest first */
};

int spool_folder_open(struct spool_folder *folder, const struct spool_settings *settings, struct error *err);
void spool_folder_close(struct spool_folder *folder);
void spool_folder_name(const struct spool_folder *folder, uint64_t number, char name[SPOOL_FILE_NAME_BYTES]);
/* Makes the next file, first removing the oldest beyond keep=. A descriptor, or -errno. */
int spool_folder_create(struct spool_folder *folder);
/*
 * If the spool= path no longer leads to the open folder, opens the one that it leads to. Returns 1 if it did so, 0 if
 * nothing has changed, or -errno.
 */
int spool_folder_refresh(struct spool_folder *folder);
/* Whether the spool= path has ceased to lead to the open folder. */
bool spool_folder_is_stale(const struct spool_folder *folder);
/* Keeps the newest file, or removes it. */
void spool_folder_settle(struct spool_folder *folder, bool keep);
