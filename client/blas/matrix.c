#include "blas/matrix.h"

#include "blas/team.h"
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

static bool are_zeros(const char *bytes, size_t count)
{
	return !count || (!*bytes && memcmp(bytes, bytes + 1, count - 1) == 0);
}

struct identity_check {
	const struct clq_tensor *matrix;
	const void *one;
	_Atomic bool differs;
};

static void columns_check(void *subject, int64_t begin, int64_t end)
{
	struct identity_check *check = subject;
	const struct clq_tensor *matrix = check->matrix;
	size_t size = clq_dtype_size(matrix->dtype);

	for (int64_t i = begin; i < end && !check->differs; i++) {
		const char *diagonal = matrix_element(matrix, i, i);

		if (memcmp(diagonal, check->one, size) != 0 ||
		    !are_zeros(matrix_element(matrix, 0, i), (size_t)i * size) ||
		    !are_zeros(diagonal + size, (size_t)(matrix->shape[0] - 1 - i) * size))
			check->differs = true;
	}
}

bool matrix_is_identity(const struct clq_tensor *matrix)
{
	static const float single_one[2] = { 1, 0 };
	static const double double_one[2] = { 1, 0 };
	bool is_single = matrix->dtype == CLQ_F32 || matrix->dtype == CLQ_C64;
	struct identity_check check = { .matrix = matrix,
					.one = is_single ? (const void *)single_one : double_one };

	if (matrix->shape[0] != matrix->shape[1])
		return false;
	team_run(columns_check, &check, matrix->shape[1]);
	return !check.differs;
}

void matrix_make_diagonal_real(const struct clq_tensor *matrix)
{
	size_t part_bytes = clq_dtype_size(matrix->dtype) / 2;

	for (int64_t i = 0; i < matrix->shape[0]; i++)
		memset(matrix_element(matrix, i, i) + part_bytes, 0, part_bytes);
}
