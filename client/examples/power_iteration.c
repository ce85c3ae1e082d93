/*
 * The dominant eigenvalue of a complex matrix. The host needs every iterate, so each product is a
 * job of its own, and the matrix stays on the device from one to the next.
 */
#include <clq.h>
#include <complex.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define N 512
#define ITERATIONS 100
#define EIGENVALUE (3 - 2 * I)

/* A stochastic matrix has the dominant eigenvalue 1, and the phases are only a change of basis. */
static void matrix_fill(double complex (*a)[N])
{
	for (int i = 0; i < N; i++)
		for (int j = 0; j < N; j++)
			a[i][j] = EIGENVALUE * (0.75 * (i == j) + 0.25 / N) * cexp(I * (i - j));
}

/* Sets x to y / |y|, and returns the Rayleigh quotient of the old x, whose length was 1. */
static double complex advance(double complex *x, const double complex *y)
{
	double complex quotient = 0;
	double squares = 0;

	for (int i = 0; i < N; i++) {
		quotient += conj(x[i]) * y[i];
		squares += creal(conj(y[i]) * y[i]);
	}
	for (int i = 0; i < N; i++)
		x[i] = y[i] / sqrt(squares);
	return quotient;
}

static int iterate(struct clq_conn *conn, struct clq_error *err)
{
	struct clq_gemm_desc gemm = { .size = sizeof(gemm) };
	double complex x[N] = { 1 }, y[N], estimate = 0;
	uint64_t uploaded_bytes = 0;
	int rc;

	gemm.a = clq_tensor_dense(CLQ_C128, 2, (int64_t[]){ N, N });
	gemm.b = gemm.out = clq_tensor_dense(CLQ_C128, 1, (int64_t[]){ N });
	gemm.b.data = x;
	gemm.out.data = y;
	rc = clq_buffer_create(conn, sizeof(double complex[N][N]), &gemm.a.buffer, err);
	if (rc)
		return rc;
	matrix_fill(clq_buffer_data(gemm.a.buffer));
	clq_buffer_keep(gemm.a.buffer);

	for (int i = 0; i < ITERATIONS; i++) {
		struct clq_job_info info = { .size = sizeof(info) };
		struct clq_job *job;

		if (clq_submit_gemm(conn, &gemm, NULL, &job, err) || clq_job_wait(job, -1, err))
			return err->code;
		clq_job_info(job, &info);
		clq_job_destroy(job);
		uploaded_bytes += info.uploaded_bytes;
		estimate = advance(x, y);
	}
	printf("eigenvalue: %.12f%+.12fj\n", creal(estimate), cimag(estimate));
	printf("matrix bytes: %zu\nuploaded bytes: %" PRIu64 "\n", sizeof(double complex[N][N]),
	       uploaded_bytes);
	return 0;
}

int main(void)
{
	struct clq_conn *conn;
	struct clq_error err;
	int failed = clq_connect(NULL, &conn, &err) || iterate(conn, &err);

	if (failed)
		fprintf(stderr, "power_iteration: %s\n", err.message);
	clq_disconnect(conn);
	return failed;
}
