/* The command line. */
#pragma once

#include <stdbool.h>

/* As with env(1) and timeout(1), this status is our own failure and not the program's. */
#define OWN_FAILURE 125

struct options {
	char *commands;                   /* all that is written to control */
	const char *mount, *table, *data; /* NULL if not given */
	long runs;
	bool repeat, keep;
	char **program;
};

/* Exits if there is nothing to run. */
void options_parse(int argc, char **argv, struct options *options);
