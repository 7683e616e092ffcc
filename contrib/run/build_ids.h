/* The build ids that a live stream lacks. Without them, perf takes its names from whatever has the path by then. */
#pragma once

#include <stdbool.h>

/* Appends a record for each program of the stopped instance to its copied stream. False with errno set. */
bool build_ids_append(const char *instance, int fd);
