/* The instance that observes one run. */
#pragma once

#include "contrib/run/mount.h"

/* Its path, or NULL with a message. */
char *instance_make(const struct mount *mount);
/* Does nothing to NULL. */
void instance_remove(char **instance);
/* Applies the commands as one write, and returns 0 or an errno. */
int instance_control(const char *instance, const char *commands);
void instance_explain_refusal(const struct mount *mount, const char *instance, int code);
