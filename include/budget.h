/*
 * The memory budget: one limit (the mount option memory=) for all rings, backlogs and snapshots. Memory is either used,
 * promised (reserved for later use) or free. resident.h holds all other memory to the same limit. Safe from any thread.
 */
#pragma once

#include "base.h"

void budget_init(uint64_t limit_bytes);
uint64_t budget_limit(void);
uint64_t budget_used(void);
uint64_t budget_promised(void);
/* What is neither used nor promised. */
uint64_t budget_room(void);

/* Counts the bytes as used. Returns -ENOMEM, and takes nothing, if they do not fit. */
int budget_take(uint64_t bytes);
/* Counts the bytes as used without checking the limit. It is for memory that budget_promise has reserved. */
void budget_force(uint64_t bytes);
void budget_give(uint64_t bytes);
/* Reserves bytes, so that budget_take cannot have them. A negative amount cancels a reservation. */
void budget_promise(int64_t bytes);
