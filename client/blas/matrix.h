/* The caller's column-major matrices, as tensors. */
#ifndef BLAS_MATRIX_H
#define BLAS_MATRIX_H

#include "blas/call.h"

/* op(X) without its conjugation, where op(X) has so many rows and columns. */
struct clq_tensor matrix_view(const struct blas_call *call, void *data, int64_t ld, char op,
			      int64_t rows, int64_t columns);

/* Makes a column-major matrix of zeros. The caller frees its data. */
int matrix_create(const struct blas_call *call, int64_t rows, int64_t columns,
		  struct clq_tensor *matrix, struct clq_error *err);

char *matrix_element(const struct clq_tensor *matrix, int64_t row, int64_t column);

/* Copies the triangle U or L of a column-major matrix into the top left of another. */
void matrix_copy(const struct clq_tensor *to, const struct clq_tensor *from, char part);

void matrix_scale(const struct clq_tensor *matrix, struct clq_scalar factor);

/* Whether a column-major matrix has the very bits of an identity. */
bool matrix_is_identity(const struct clq_tensor *matrix);

/* Clears the imaginary parts on the diagonal of a complex matrix. */
void matrix_make_diagonal_real(const struct clq_tensor *matrix);

#endif
