/* Many users of one mount at once. The working directory is the mount, and any surprise ends the program. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Nothing else in the suites counts this call. */
#define HIT "syscalls:sys_enter_getsid"
#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))
#define PICK(array) ((array)[below(COUNT_OF(array))])
#define PRINTF(n) __attribute__((format(printf, n, (n) + 1)))

/* From this thread's own seeded sequence. */
long below(size_t limit);
void seed_thread(unsigned seed);
/* Fires HIT on one of the first two CPUs. */
void make_calls(long count);

/* One write() to a folder's control; gives 0 or the errno. */
int try_control(const char *folder, const char *commands);
void control(const char *folder, const char *format, ...) PRINTF(2);
/* The number after `key` on the line that begins with it. */
long number(const char *folder, const char *file, const char *key);
/* Stops the instance. Its count must be `calls`, unless that is negative, and all but `may_lack` a sample or a loss. */
void audit(const char *folder, long calls, long may_lack);

/* Each is one step of a thread. */
void change_something(void);
void read_something(void);
void make_or_remove_something(void);
void audit_a_capture(void);
/* With the stand-in tracer of tracer.c, these make the instance "traced", use it, and remove it. */
void begin_tracing(void);
void change_a_trace(void);
void read_a_trace(void);
void end_tracing(void);
/* Ends the program at an error, unless it is `expected` or a file has gone. */
void allow(int error, bool expected, const char *action, const char *path);
/* Opens a file, waits, and reads some of it. */
void read_some_of(const char *path, long stall_us);
/* Removes all that those have left. */
void tidy_up(void);
