/* C++ names, as perf prints them: without the return type and the parameters. */
#pragma once

/* The caller frees the result. Returns NULL if the name is not mangled, or this machine has no libstdc++. */
char *demangle(const char *name);
