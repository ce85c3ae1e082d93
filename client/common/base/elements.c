#include "common/base/elements.h"

#include <string.h>

static inline void each_copy(char *to, const char *from, int64_t count, const int64_t strides[2],
			     int64_t size)
{
	int64_t to_step = strides[0] * size, from_step = strides[1] * size;

#pragma GCC unroll 4
	for (int64_t i = 0; i < count; i++)
		memmove(to + i * to_step, from + i * from_step, (size_t)size);
}

void elements_copy(char *to, const char *from, int64_t count, const int64_t strides[2],
		   int64_t size)
{
	/* With a constant size, each element is a move instead of a call. */
	if (strides[0] == 1 && strides[1] == 1)
		memmove(to, from, (size_t)(count * size));
	else if (size == 2)
		each_copy(to, from, count, strides, 2);
	else if (size == 4)
		each_copy(to, from, count, strides, 4);
	else if (size == 8)
		each_copy(to, from, count, strides, 8);
	else if (size == 16)
		each_copy(to, from, count, strides, 16);
	else
		each_copy(to, from, count, strides, size);
}
