/* LAPACK's routines for a general matrix: GETRF factors, GETRS solves, GETRI inverts. */
#include "blas/host.h"
#include "blas/matrix.h"
#include "blas/offload.h"
#include "blas/solvers.h"
#include "common/base/arith.h"
#include "common/base/error.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define WORKSPACE_QUERY (-1)

/* clq's pivots have 64 bits, whatever the caller's have. The caller frees their data. */
static int pivots_create(int64_t count, struct clq_tensor *pivots, struct clq_error *err)
{
	*pivots = clq_tensor_dense(CLQ_I64, 1, &count);
	pivots->data = calloc((size_t)count, sizeof(int64_t));
	return pivots->data ? 0 : error_set(err, CLQ_ENOMEM, "no memory for the pivots");
}

static int pivots_read(const struct blas_call *call, int64_t *pivots, struct clq_error *err)
{
	for (int64_t i = 0; i < call->n; i++) {
		pivots[i] = call_integer(call, call->pivots, i);
		if (pivots[i] < 1 || pivots[i] > call->n)
			return error_set(err, CLQ_ERANGE,
					 "%s was given the pivot %" PRId64
					 ", outside 1 to %" PRId64,
					 call->entry->symbol, pivots[i], call->n);
	}
	return 0;
}

static struct clq_tensor a_of(const struct blas_call *call, int64_t rows)
{
	return matrix_view(call, call->a, call->lda, 'N', rows, call->n);
}

/*
 * Solves in place for the call's B. The factors and pivots are left to fill in. NumPy inverts by
 * solving for an identity, which the device can make for itself.
 */
static struct clq_solve_desc solve_for_b(const struct blas_call *call)
{
	struct clq_tensor b = matrix_view(call, call->b, call->ldb, 'N', call->n, call->nrhs);

	return (struct clq_solve_desc){ .size = sizeof(struct clq_solve_desc),
					.kind = CLQ_SOLVE_LU,
					.flags = solve_flags_of_op(call),
					.b = matrix_is_identity(&b) ? (struct clq_tensor){ 0 } : b,
					.out = b };
}

/* Runs a solve with the factors and pivots that the call brought. */
static int factors_use(const struct blas_call *call, struct clq_solve_desc solve,
		       struct clq_error *err)
{
	int rc = pivots_create(call->n, &solve.pivots, err);

	solve.a = a_of(call, call->n);
	if (!rc)
		rc = pivots_read(call, solve.pivots.data, err);
	if (!rc)
		rc = offload_job(CLQ_OP_SOLVE, &solve, err);
	if (!rc)
		call_set_info(call, 0);
	free(solve.pivots.data);
	return rc;
}

/* Factors so many rows of A in place. */
static int factors_make(const struct blas_call *call, int64_t rows, struct clq_error *err)
{
	int64_t count = MIN(rows, call->n), info = 0;
	struct clq_factor_desc factor = { .size = sizeof(factor),
					  .a = a_of(call, rows),
					  .out = a_of(call, rows),
					  .info = { .data = &info, .dtype = CLQ_I64 } };
	int rc = pivots_create(count, &factor.pivots, err);

	if (!rc)
		rc = offload_job(CLQ_OP_FACTOR, &factor, err);
	if (!rc) {
		for (int64_t i = 0; i < count; i++)
			call_set_integer(call, call->pivots, i, ((int64_t *)factor.pivots.data)[i]);
		call_set_info(call, info);
	}
	free(factor.pivots.data);
	return rc;
}

static const void *getrf_bad_field(const struct blas_call *call)
{
	const struct blas_check checks[] = { { &call->m, call->m >= 0 },
					     { &call->n, call->n >= 0 },
					     { &call->lda, rows_fit(call->m, call->lda) },
					     { 0 } };

	return first_failure(checks);
}

static bool getrf_measure(const struct blas_call *call, struct work *work)
{
	double m = (double)call->m, n = (double)call->n, k = fmin(m, n);

	*work = call_work(call, k * k * (fmax(m, n) - k / 3) / 2, 2 * m * n);
	work->pivots = k;
	return call->m && call->n;
}

static int getrf_run(const struct blas_call *call, struct clq_error *err)
{
	return factors_make(call, call->m, err);
}

const struct blas_routine routine_getrf = {
	BLAS_ROUTINE(getrf),
	.bad_field = getrf_bad_field,
	.measure = getrf_measure,
	.run = getrf_run,
};

static const void *gesv_bad_field(const struct blas_call *call)
{
	const struct blas_check checks[] = { { &call->n, call->n >= 0 },
					     { &call->nrhs, call->nrhs >= 0 },
					     { &call->lda, rows_fit(call->n, call->lda) },
					     { &call->ldb, rows_fit(call->n, call->ldb) },
					     { 0 } };

	return first_failure(checks);
}

static bool gesv_measure(const struct blas_call *call, struct work *work)
{
	double n = (double)call->n, nrhs = (double)call->nrhs;

	*work = call_work(call, n * n * (n / 3 + nrhs), n * (3 * n + 2 * nrhs));
	work->pivots = n;
	return call->n;
}

/* Once A holds the factors, the host can no longer do the whole call, only its second half. */
static int gesv_run(const struct blas_call *call, struct clq_error *err)
{
	struct blas_entry entry = { .routine = &routine_getrs,
				    .dtype = call->entry->dtype,
				    .names = call->entry->names };
	struct blas_call half = *call;
	void *getrs = host_sibling(call->entry, &routine_getrs);
	int rc = call->entry->host && !getrs
			 ? error_set(err, CLQ_EINVAL, "the host has %s, but no getrs to go with it",
				     call->entry->symbol)
			 : factors_make(call, call->n, err);

	if (rc || !call->nrhs || call_integer(call, call->info, 0))
		return rc;
	rc = factors_use(call, solve_for_b(call), err);
	if (!rc || !getrs)
		return rc;
	half.entry = &entry;
	half.op_a = 'N';
	host_call(getrs, &half);
	return BLAS_HOST_FINISHED;
}

const struct blas_routine routine_gesv = {
	BLAS_ROUTINE(gesv),
	.bad_field = gesv_bad_field,
	.measure = gesv_measure,
	.run = gesv_run,
};

static const void *getrs_bad_field(const struct blas_call *call)
{
	return letter_is_in(call->op_a, "NTC") ? gesv_bad_field(call) : &call->op_a;
}

static bool getrs_measure(const struct blas_call *call, struct work *work)
{
	double n = (double)call->n, nrhs = (double)call->nrhs;

	*work = call_work(call, n * n * nrhs, n * (n + 2 * nrhs));
	return call->n && call->nrhs;
}

static int getrs_run(const struct blas_call *call, struct clq_error *err)
{
	return factors_use(call, solve_for_b(call), err);
}

const struct blas_routine routine_getrs = {
	BLAS_ROUTINE(getrs),
	.bad_field = getrs_bad_field,
	.measure = getrs_measure,
	.run = getrs_run,
};

static const void *getri_bad_field(const struct blas_call *call)
{
	const struct blas_check checks[] = {
		{ &call->n, call->n >= 0 },
		{ &call->lda, rows_fit(call->n, call->lda) },
		{ &call->lwork, call->lwork == WORKSPACE_QUERY || rows_fit(call->n, call->lwork) },
		{ 0 }
	};

	return first_failure(checks);
}

static bool getri_measure(const struct blas_call *call, struct work *work)
{
	double n = (double)call->n;

	*work = call_work(call, n * n * n * 2 / 3, 2 * n * n);
	work->device_flops *= 1.5;
	return call->n && call->lwork != WORKSPACE_QUERY;
}

/* Solves A' X' = I, because it is X A - I that LAPACK's inverse keeps small. */
static int getri_run(const struct blas_call *call, struct clq_error *err)
{
	struct clq_tensor a = a_of(call, call->n);
	struct clq_solve_desc solve = { .size = sizeof(solve),
					.kind = CLQ_SOLVE_LU,
					.flags = CLQ_SOLVE_TRANSPOSE,
					.out = clq_tensor_transposed(&a) };

	for (int64_t i = 0; i < call->n; i++) {
		if (scalar_is(call_scalar(call, matrix_element(&a, i, i)), 0)) {
			call_set_info(call, i + 1);
			return 0;
		}
	}
	return factors_use(call, solve, err);
}

const struct blas_routine routine_getri = {
	BLAS_ROUTINE(getri),
	.bad_field = getri_bad_field,
	.measure = getri_measure,
	.run = getri_run,
};
