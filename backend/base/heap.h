/*
 * A binary heap in an array of any type. `before(a, b)` says whether one item comes out ahead of another, and the first
 * to come out is at index 0. These are macros so that the comparison is inlined. They use their arguments many times.
 */
#pragma once

#include <stddef.h>

/* The last of `count` items is new. */
#define heap_added(items, count, before)                                                                               \
	do {                                                                                                           \
		size_t at_ = (count)-1;                                                                                \
		__auto_type moving_ = (items)[at_];                                                                    \
                                                                                                                       \
		for (; at_ && before(moving_, (items)[(at_ - 1) / 2]); at_ = (at_ - 1) / 2)                            \
			(items)[at_] = (items)[(at_ - 1) / 2];                                                         \
		(items)[at_] = moving_;                                                                                \
	} while (0)

/* The first item has changed, or the last has taken its place. */
#define heap_first_changed(items, count, before)                                                                       \
	do {                                                                                                           \
		size_t at_ = 0;                                                                                        \
		__auto_type moving_ = (items)[0];                                                                      \
                                                                                                                       \
		for (size_t child_; (child_ = 2 * at_ + 1) < (count); at_ = child_) {                                  \
			child_ += child_ + 1 < (count) && before((items)[child_ + 1], (items)[child_]);                \
			if (!before((items)[child_], moving_))                                                         \
				break;                                                                                 \
			(items)[at_] = (items)[child_];                                                                \
		}                                                                                                      \
		(items)[at_] = moving_;                                                                                \
	} while (0)
