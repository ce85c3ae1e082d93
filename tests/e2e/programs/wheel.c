/*
 * Stands for a wheel from PyPI, whose routines have names of their own. With -DOWNER='"text"' it is
 * the bundled library, which only says what it was asked, after WHEEL_DELAY_MS. Without, it is the
 * module that calls the library. PREFIX, SUFFIX and INTEGER give the family of names.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define JOINED(prefix, name, suffix) prefix##name##suffix
#define JOIN(prefix, name, suffix) JOINED(prefix, name, suffix)
#define NAMED(name) JOIN(PREFIX, name, SUFFIX)

#define CBLAS_GEMM                                                                                 \
	void NAMED(cblas_dgemm)(int layout, int op_a, int op_b, INTEGER m, INTEGER n, INTEGER k,   \
				double alpha, double *a, INTEGER lda, double *b, INTEGER ldb,      \
				double beta, double *c, INTEGER ldc)
#define FORTRAN_GEMM                                                                               \
	void NAMED(dgemm_)(char *op_a, char *op_b, INTEGER *m, INTEGER *n, INTEGER *k,             \
			   double *alpha, double *a, INTEGER *lda, double *b, INTEGER *ldb,        \
			   double *beta, double *c, INTEGER *ldc)

#ifdef OWNER

static void tell(const char *routine, long m, long n, long k, long ld)
{
	const char *delay_ms = getenv("WHEEL_DELAY_MS");

	usleep(delay_ms ? 1000 * atoi(delay_ms) : 0);
	printf(OWNER " %s %ld %ld %ld %ld\n", routine, m, n, k, ld);
	fflush(stdout);
}

#ifndef NO_CBLAS
CBLAS_GEMM
{
	tell("cblas_dgemm", m, n, k, ldc);
}
#endif

FORTRAN_GEMM
{
	tell("dgemm", *m, *n, *k, *ldc);
}

#else

CBLAS_GEMM;
FORTRAN_GEMM;

/* Both do C = A B, in row-major order. */
void by_cblas(long m, long n, long k, double *a, double *b, double *c, long ldc)
{
	NAMED(cblas_dgemm)(101, 111, 111, m, n, k, 1, a, k, b, n, 0, c, ldc);
}

void by_fortran(long m, long n, long k, double *a, double *b, double *c, long ldc)
{
	INTEGER sizes[] = { n, m, k, ldc };
	double one = 1, zero = 0;

	NAMED(dgemm_)
	("n", "N", sizes, sizes + 1, sizes + 2, &one, b, sizes, a, sizes + 2, &zero, c, sizes + 3);
}

#endif
