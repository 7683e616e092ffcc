/* The running kernel's vDSO, as the daemon has it mapped. */
#pragma once

#include "backend/machine/elf_file.h"

#define VDSO_NAME "[vdso]"

/* A descriptor of a copy, or -ENOENT. */
int vdso_open(void);
/* Its size is 0 if there is none. */
const struct build_id *vdso_build_id(void);

/* A 32-bit process has another vDSO under the same name, which only its address gives away. */
static inline bool vdso_is_native(uint64_t address)
{
	return (address > UINT32_MAX) == (sizeof(long) == 8);
}
