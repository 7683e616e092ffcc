/* A capture with what decoding it needs, as a tar archive. */
#pragma once

#include "backend/symbols/cargo.h"
#include "stream.h"

struct bundle;

/* Takes over `perf_data`, even if it fails. The cargo must outlive the bundle. `time` is given to every file. */
int bundle_new(struct blob *perf_data, struct cargo *cargo, int64_t time, struct bundle **bundle);
/* Appends the next part of the archive. Returns 1, 0 at the end, or -errno. */
int bundle_write(struct bundle *bundle, struct buf *out);
void bundle_free(struct bundle *bundle);

/*
 * Makes a perf.data that also lists the cargo's builds, since perf looks in its cache only for those that are listed.
 * Takes over `plain`, even if it fails.
 */
int export_relisted(struct blob *plain, const struct cargo_list *list, struct blob **relisted);
