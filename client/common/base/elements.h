/* Copying elements that lie a stride apart. */
#ifndef COMMON_BASE_ELEMENTS_H
#define COMMON_BASE_ELEMENTS_H

#include <stdint.h>

/* The strides are the target's and then the source's, counted in elements of so many bytes. */
void elements_copy(char *to, const char *from, int64_t count, const int64_t strides[2],
		   int64_t size);

#endif
