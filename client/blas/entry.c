/* The exported functions, and the reference BLAS's checks of their arguments. */
#include "blas/host.h"
#include "blas/route.h"

static bool op_is_valid(int op)
{
	return op >= BLAS_PLAIN && op <= BLAS_CONJUGATED;
}

static int op_of_letter(char letter)
{
	switch (letter) {
	case 'N':
	case 'n':
		return BLAS_PLAIN;
	case 'T':
	case 't':
		return BLAS_TRANSPOSED;
	case 'C':
	case 'c':
		return BLAS_CONJUGATED;
	default:
		return 0;
	}
}

static bool rows_fit(int rows, int ld)
{
	return ld >= 1 && ld >= rows;
}

/* The place of the first bad size among the Fortran arguments, or 0. */
static int bad_size(const struct blas_call *call)
{
	if (call->m < 0)
		return 3;
	if (call->n < 0)
		return 4;
	if (call->k < 0)
		return 5;
	if (!rows_fit(call->a.op == BLAS_PLAIN ? call->m : call->k, call->a.ld))
		return 8;
	if (!rows_fit(call->b.op == BLAS_PLAIN ? call->k : call->n, call->b.ld))
		return 10;
	return rows_fit(call->m, call->ldc) ? 0 : 13;
}

/* A row-major C is its own transpose in column-major order, and (A B)' is B' A'. */
static struct blas_call call_transposed(struct blas_call call)
{
	struct blas_call swapped = call;

	swapped.m = call.n;
	swapped.n = call.m;
	swapped.a = call.b;
	swapped.b = call.a;
	return swapped;
}

static void gemm(int layout, struct blas_call given)
{
	struct blas_call call = layout == BLAS_ROW_MAJOR ? call_transposed(given) : given;
	int bad = !op_is_valid(given.a.op) ? 1 : !op_is_valid(given.b.op) ? 2 : bad_size(&call);

	/* The layout comes before the first of the Fortran arguments. */
	if (layout != BLAS_ROW_MAJOR && layout != BLAS_COLUMN_MAJOR)
		host_reject(&call, 0);
	else if (bad)
		host_reject(&call, bad);
	else if (call.m && call.n && (blas_terms(&call) || !blas_scalar_is(&call, call.beta, 1)))
		route_gemm(&call);
}

/* The strings' hidden lengths are not declared, as many callers in C leave them out. */
#define FORTRAN_GEMM(name, dtype)                                                                  \
	CLQ_API void name(FORTRAN_GEMM_PARAMETERS);                                                \
	void name(FORTRAN_GEMM_PARAMETERS)                                                         \
	{                                                                                          \
		struct blas_operand left = { a, *lda, op_of_letter(*op_a) };                       \
		struct blas_operand right = { b, *ldb, op_of_letter(*op_b) };                      \
                                                                                                   \
		gemm(BLAS_COLUMN_MAJOR, (struct blas_call){ BLAS_FORTRAN, dtype, *m, *n, *k,       \
							    alpha, beta, left, right, c, *ldc });  \
	}

/* Real scalars come by value, and complex ones by address. */
#define C_GEMM(name, dtype, scalar, alpha_at, beta_at)                                             \
	CLQ_API void name(C_GEMM_PARAMETERS(scalar));                                              \
	void name(C_GEMM_PARAMETERS(scalar))                                                       \
	{                                                                                          \
		struct blas_operand left = { a, lda, op_a }, right = { b, ldb, op_b };             \
                                                                                                   \
		gemm(layout, (struct blas_call){ BLAS_C, dtype, m, n, k, alpha_at, beta_at, left,  \
						 right, c, ldc });                                 \
	}

FORTRAN_GEMM(sgemm_, CLQ_F32)
FORTRAN_GEMM(dgemm_, CLQ_F64)
FORTRAN_GEMM(cgemm_, CLQ_C64)
FORTRAN_GEMM(zgemm_, CLQ_C128)
C_GEMM(cblas_sgemm, CLQ_F32, float, &alpha, &beta)
C_GEMM(cblas_dgemm, CLQ_F64, double, &alpha, &beta)
C_GEMM(cblas_cgemm, CLQ_C64, const void *, alpha, beta)
C_GEMM(cblas_zgemm, CLQ_C128, const void *, alpha, beta)
