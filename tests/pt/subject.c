/* A small program that enters and leaves its functions in every way that a compiler has. Build it with -O2. */
#include <setjmp.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

static jmp_buf escape;
static volatile int sink;

static APART __attribute__((cold)) void complain(int n)
{
	sink += n;
}

static APART int leaf(int n)
{
	if (n % 7 == 3) {
		complain(n);
		complain(sink);
	}
	return sink += n;
}

static APART int tail(int n)
{
	return leaf(n + 1);
}

static int (*volatile pointer)(int) = tail;

static APART int indirect_tail(int n)
{
	return pointer(n);
}

/* It goes deeper than the CPU's stack of compressed returns. */
static APART void dive(int depth, int escapes)
{
	if (depth)
		dive(depth - 1, escapes);
	else if (escapes)
		longjmp(escape, 1);
	sink++;
}

static APART void dive_and_escape(void)
{
	if (!setjmp(escape))
		dive(5, 1);
}

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

int main(void)
{
	int numbers[200];

	for (int i = 0; i < 200; i++) {
		numbers[i] = indirect_tail(i) % 101;
		if (i % 20 == 0)
			dive_and_escape();
	}
	dive(100, 0);
	qsort(numbers, 200, sizeof(*numbers), compare);
	return 0;
}
