/*
 * The BLAS's COPY. NumPy transposes a matrix with it before and after each call to LAPACK, a column
 * at a time. On one core that takes longer than the device needs for the call itself, because a
 * long column's cache lines are gone before the next column can use them. A share of them stays.
 */
#ifndef BLAS_VECTOR_COPY_H
#define BLAS_VECTOR_COPY_H

#include <stdbool.h>
#include <stdint.h>

/* As in the BLAS, a vector with a negative stride is given by its last element. */
struct vector_copy {
	int64_t count;
	const char *from;
	int64_t from_stride;
	char *to;
	int64_t to_stride, element_bytes;
};

/* One exported function, and the one that it hides. */
struct copy_entry {
	const char *symbol;
	void *_Atomic host;
	_Atomic bool has_searched;
};

/*
 * Returns the host's function, which the entry must then call, or NULL if the copy is made. caller
 * is an address in the code that called the entry.
 */
void *vector_copy_begin(struct copy_entry *entry, struct vector_copy *copy, const void *caller);

#endif
