/* What the mount says about spools. */
#pragma once

#include "base.h"

/* The only place where `spool` may write. */
int spool_set_folder(const char *path, struct error *err);
