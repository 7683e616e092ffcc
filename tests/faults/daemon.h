/* Starting the faulty daemon from a test. */
#pragma once

#include "tests/faults/faults.h"

/* Mounts with those options, and gives the memory that the test shares with the daemon. */
struct faults *mount_faulty(const char *options);
