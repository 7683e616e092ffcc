#include "budget.h"

#include "resident.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t limit = UINT64_MAX, used, promised;

void budget_init(uint64_t limit_bytes)
{
	limit = limit_bytes;
}

uint64_t budget_limit(void)
{
	return limit;
}

uint64_t budget_used(void)
{
	GUARD(&lock);
	return used;
}

uint64_t budget_promised(void)
{
	GUARD(&lock);
	return promised;
}

static uint64_t room(void)
{
	return limit - min_u64(limit, used + promised);
}

uint64_t budget_room(void)
{
	GUARD(&lock);
	return room();
}

int budget_take(uint64_t bytes)
{
	RANKED(RANK_CAPTURE);

	/* Room in the budget may be filled by memory that is only measured. */
	if (bytes > budget_room() || resident_admit(bytes))
		return -ENOMEM;
	GUARD(&lock);
	if (bytes > room())
		return -ENOMEM;
	used += bytes;
	return 0;
}

void budget_force(uint64_t bytes)
{
	GUARD(&lock);
	used += bytes;
}

void budget_give(uint64_t bytes)
{
	GUARD(&lock);
	used -= bytes;
}

void budget_promise(int64_t bytes)
{
	GUARD(&lock);
	promised += (uint64_t)bytes;
}
