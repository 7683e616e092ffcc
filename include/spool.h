/* The mount option spool=. */
#pragma once

#include "base.h"

/* Sets the one folder in which the command `spool` may write. */
int spool_set_folder(const char *path, struct error *err);
