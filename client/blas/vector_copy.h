/*
 * The BLAS's COPY. NumPy transposes a matrix with it before and after each call to LAPACK, a column
 * at a time. On one core that takes longer than the device needs for the call itself, because a
 * long column's cache lines are gone before the next column can use them. A thread's share of
 * them stays in its cache.
 */
#ifndef BLAS_VECTOR_COPY_H
#define BLAS_VECTOR_COPY_H

#include <stdint.h>

/* As in the BLAS, a vector with a negative stride is given by its last element. */
struct vector_copy {
	int64_t count;
	const char *from;
	int64_t from_stride;
	char *to;
	int64_t to_stride, element_bytes;
};

/* Shares a long copy with wide strides among threads. */
void vector_copy_make(struct vector_copy copy);

#endif
