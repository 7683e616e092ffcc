#pragma once
/* Strings for tests. All of them live until the test ends, so nothing here is freed by its caller. */

#include <stdarg.h>
#include <stddef.h>

#define PRINTF(n) __attribute__((format(printf, n, (n) + 1)))

/* In a variadic function, declares `name` as its formatted arguments. */
#define FORMATTED(name, format)                                                                                        \
	va_list name##_args;                                                                                           \
	va_start(name##_args, format);                                                                                 \
	char *(name) = text_v(format, name##_args);                                                                    \
	va_end(name##_args)

#define assert_same(got, want) assert_text(got, !strcmp, want, "equal")
#define assert_has(got, want) assert_text(got, strstr, want, "contain")
#define assert_lacks(got, want) assert_text(got, !strstr, want, "lack")
#define assert_text(got, holds, want, verb)                                                                            \
	do {                                                                                                           \
		const char *got_ = (got), *want_ = expand(want);                                                       \
		check(holds(got_, want_), "%s should %s \"%s\":\n%.3000s", #got, verb, want_, got_);                   \
	} while (0)

#define assert_number(got, relation, want)                                                                             \
	do {                                                                                                           \
		long got_ = (long)(got), want_ = (long)(want);                                                         \
		check(got_ relation want_, "%s is %ld, should be %s %ld", #got, got_, #relation, want_);               \
	} while (0)

/* Like cr_assert, but small enough to keep compiling and linting quick. */
#define check(condition, ...) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, __VA_ARGS__))
_Noreturn void fail_at(const char *file, int line, const char *format, ...) PRINTF(3);

/* Takes over memory from malloc. */
void *keep(void *memory);

char *text(const char *format, ...) PRINTF(1);
char *text_v(const char *format, va_list args) __attribute__((format(printf, 1, 0)));

/* Replaces each $NAME with that environment variable. */
char *expand(const char *source);

/* The non-empty pieces between any of the separators, ended by NULL. */
char **split(const char *source, const char *separators);
long length_of(char **pieces);

long occurrences(const char *source, const char *part);

/* Fails the test unless all of `source`, white space aside, is a number. */
long to_number(const char *source);
