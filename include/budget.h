/* The mount's cap on rings, backlogs and snapshots. Safe from any thread. */
#pragma once

#include "base.h"

void budget_init(uint64_t limit_bytes);
uint64_t budget_limit(void);
uint64_t budget_used(void);
/* What is neither used nor promised. */
uint64_t budget_room(void);

/* False, taking nothing, if there is no room. */
int budget_take(uint64_t bytes);
/* Takes memory that a promise has kept free. */
void budget_force(uint64_t bytes);
void budget_give(uint64_t bytes);
/* Keeps room free for later, or with a negative amount stops doing so. */
void budget_promise(int64_t bytes);
