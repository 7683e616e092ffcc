/* Who may do what. Without group= and readers=, the kernel already keeps everyone but the owner out. */
#pragma once

#include "credentials.h"
#include "fs/handle.h"
#include "fs/options.h"

int access_init(const struct options *options, struct error *err);
bool access_is_shared(void);
/* Whether the caller may read a node, or with `changes` write to it. If so, `user` is whom to act for. */
int access_check(fuse_req_t request, const struct node *node, bool changes, struct credentials *user);
/* Shows the groups' rights in a file's mode. The mode decides nothing, since it has room for only one group. */
void access_describe(const struct node *node, struct stat *status);
