/*
 * The signals that would end us are blocked, and taken only while we wait for a child. So there are no handlers, and
 * whatever was made is always removed again.
 */
#pragma once

#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

void signals_hold(void);
/* For a child: back to how the caller had them. */
void signals_restore(void);
/* The last signal that has asked us to end, or 0. */
int signals_received(void);

/* Like fork, for a child that does part of our work, and must not outlive us. */
pid_t fork_helper(void);

/* Waits for the program, passing on the signals that may have been meant for it. Returns its wait status. */
int await_program(pid_t pid, struct rusage *usage);
/* Waits for a child of our own, which a new signal kills if it is `expendable`. True if it succeeded. */
bool await_helper(pid_t pid, bool expendable);
