/* The capabilities that the daemon keeps. */
#pragma once

#include "fs/options.h"

/* Keeps only the capabilities that are needed from here on. Call before any thread starts. */
int privileges_reduce(const struct options *options, bool mounted, struct error *err);
