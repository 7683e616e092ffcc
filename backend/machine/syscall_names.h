/* The names of this architecture's system calls. */
#pragma once

#include <stdint.h>

/* NULL for a number that the kernel's headers did not have when this was built. */
const char *syscall_name(uint64_t number);
