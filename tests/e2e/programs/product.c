/* Multiplies as soon as it is loaded, as a program or as a library, and says what it got. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

void cblas_dgemm(int layout, int op_a, int op_b, int m, int n, int k, double alpha, const double *a,
		 int lda, const double *b, int ldb, double beta, double *c, int ldc);

__attribute__((constructor)) static void multiply(void)
{
	double a[] = { 1, 2, 3, 4 }, b[] = { 5, 6, 7, 8 }, c[] = { 1, 1, 1, 1 };

	cblas_dgemm(101, 111, 111, 2, 2, 2, 1, a, 2, b, 2, 1, c, getenv("BAD_LDC") ? 1 : 2);
	fprintf(stderr, "%s: %g %g %g %g\n", program_invocation_short_name, c[0], c[1], c[2], c[3]);
}

int main(void)
{
	return 0;
}
