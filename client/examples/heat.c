/*
 * The heat equation on a periodic unit square, as one job that applies a stencil many times. It is
 * watched from the program's own event loop, and compared with the analytic decay of a sine wave.
 */
#include <clq.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>

#define N 128
#define STEPS 1000
#define R 0.2F /* diffusivity * dt / dx^2; stable up to 0.25 */
#define WAVE_NUMBER (2 * 3.14159265358979323846 / N)

static float stencil[3][3] = { { 0, R, 0 }, { R, 1 - 4 * R, R }, { 0, R, 0 } };
static float field[N][N];

static double wave(int i, int j)
{
	return sin(WAVE_NUMBER * i) * sin(WAVE_NUMBER * j);
}

static int diffuse(struct clq_conn *conn, struct clq_error *err)
{
	struct clq_conv_desc conv = { .size = sizeof(conv),
				      .flags = CLQ_CONV_PAD_SAME,
				      .boundary = CLQ_BOUNDARY_WRAP,
				      .steps = STEPS };
	struct clq_job_info info = { .size = sizeof(info) };
	struct clq_job *job;
	int rc;

	conv.x = conv.out = clq_tensor_dense(CLQ_F32, 4, (int64_t[]){ 1, 1, N, N });
	conv.w = clq_tensor_dense(CLQ_F32, 4, (int64_t[]){ 1, 1, 3, 3 });
	conv.x.data = conv.out.data = field;
	conv.w.data = stencil;
	rc = clq_submit_conv(conn, &conv, NULL, &job, err);
	if (rc)
		return rc;
	while (info.state < CLQ_JOB_DONE) {
		/* A program would poll its other descriptors here too. */
		poll(&(struct pollfd){ .fd = clq_fd(conn), .events = POLLIN }, 1, -1);
		clq_dispatch(conn, NULL);
		clq_job_info(job, &info);
		printf("\r%3.0f%%", 100 * info.progress);
		fflush(stdout);
	}
	putchar('\n');
	return clq_job_wait(job, 0, err);
}

int main(void)
{
	double analytic = exp(-2 * WAVE_NUMBER * WAVE_NUMBER * R * STEPS), worst = 0;
	struct clq_conn *conn;
	struct clq_error err;
	int failed;

	for (int i = 0; i < N; i++)
		for (int j = 0; j < N; j++)
			field[i][j] = (float)wave(i, j);
	failed = clq_connect(NULL, &conn, &err) || diffuse(conn, &err);
	clq_disconnect(conn);
	if (failed) {
		fprintf(stderr, "heat: %s\n", err.message);
		return 1;
	}
	for (int i = 0; i < N; i++)
		for (int j = 0; j < N; j++)
			worst = fmax(worst, fabs(field[i][j] - analytic * wave(i, j)));
	printf("amplitude: %.5f\nanalytic: %.5f\nlargest error: %.1e\n", field[N / 4][N / 4],
	       analytic, worst);
	return 0;
}
