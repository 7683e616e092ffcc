/* The mount's last errors, as the file error_log shows them. Safe from any thread. */
#pragma once

#include "base.h"

/* `where` is the file or instance concerned. With a command, a caret points at the error's part of it. */
void error_log_add(const char *where, const char *command, const struct error *err);
void error_log_show(struct buf *out);
/* Where the error's part stands in `text`, preferring a whole word; NULL if nowhere. */
const char *error_locate(const struct error *err, const char *text);
