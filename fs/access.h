/* Who may do what. Without group= and readers=, the kernel already keeps everyone but the owner out. */
#pragma once

#include "credentials.h"
#include "fs/handle.h"
#include "fs/options.h"

int access_init(const struct options *options, struct error *err);
bool access_is_shared(void);
/* Whether the caller may read a node, or with `changes` write to it. If so, `user` is whom to act for. */
int access_check(fuse_req_t request, const struct node *node, bool changes, struct credentials *user);
/*
 * Makes a file's mode and group reflect who may use it. This is only for display: a mode can name one group and we may
 * have two, so access_check decides.
 */
void access_describe(const struct node *node, struct stat *status);
