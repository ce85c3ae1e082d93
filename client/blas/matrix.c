#include "blas/matrix.h"

#include "common/base/arith.h"
#include "common/base/error.h"
#include "common/base/huge_pages.h"

#include <complex.h>
#include <stdlib.h>
#include <string.h>

struct clq_tensor matrix_view(const struct blas_call *call, void *data, int64_t ld, char op,
			      int64_t rows, int64_t columns)
{
	return (struct clq_tensor){
		.data = data,
		.dtype = call->entry->dtype,
		.rank = 2,
		.shape = { rows, columns },
		.strides = { op == 'N' ? 1 : ld, op == 'N' ? ld : 1 },
	};
}

int matrix_create(const struct blas_call *call, int64_t rows, int64_t columns,
		  struct clq_tensor *matrix, struct clq_error *err)
{
	size_t row_bytes = (size_t)columns * clq_dtype_size(call->entry->dtype);
	void *data = calloc((size_t)rows, row_bytes);

	if (data)
		huge_pages_allow(data, (size_t)rows * row_bytes);
	*matrix = matrix_view(call, data, rows, 'N', rows, columns);
	return data ? 0 : error_set(err, CLQ_ENOMEM, "no memory for a copy of a matrix");
}

char *matrix_element(const struct clq_tensor *matrix, int64_t row, int64_t column)
{
	return (char *)matrix->data + (row * matrix->strides[0] + column * matrix->strides[1]) *
					      (int64_t)clq_dtype_size(matrix->dtype);
}

void matrix_copy(const struct clq_tensor *to, const struct clq_tensor *from, char part)
{
	for (int64_t column = 0; column < from->shape[1]; column++) {
		int64_t first = part == 'L' ? column : 0;
		int64_t end = part == 'U' ? MIN(column + 1, from->shape[0]) : from->shape[0];

		memcpy(matrix_element(to, first, column), matrix_element(from, first, column),
		       (size_t)(end - first) * clq_dtype_size(from->dtype));
	}
}

void matrix_scale(const struct clq_tensor *matrix, struct clq_scalar factor)
{
	double complex by = factor.re + factor.im * I;

	for (int64_t column = 0; column < matrix->shape[1]; column++) {
		void *top = matrix_element(matrix, 0, column);

		for (int64_t row = 0; row < matrix->shape[0]; row++) {
			if (matrix->dtype == CLQ_F32)
				((float *)top)[row] *= (float)factor.re;
			else if (matrix->dtype == CLQ_F64)
				((double *)top)[row] *= factor.re;
			else if (matrix->dtype == CLQ_C64)
				((float complex *)top)[row] *= (float complex)by;
			else
				((double complex *)top)[row] *= by;
		}
	}
}

void matrix_make_diagonal_real(const struct clq_tensor *matrix)
{
	size_t part_bytes = clq_dtype_size(matrix->dtype) / 2;

	for (int64_t i = 0; i < matrix->shape[0]; i++)
		memset(matrix_element(matrix, i, i) + part_bytes, 0, part_bytes);
}
