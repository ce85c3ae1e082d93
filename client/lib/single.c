/* Jobs of one operation. */
#include "lib/job.h"

static int single_stage(struct staged *staged, struct clq_conn *conn, const void *subject,
			struct clq_error *err)
{
	const struct clq_link *link = subject;
	struct described_op described;
	int rc = describe_op(link->op, link->desc, &described, err);

	return rc ? rc : staged_init_single(staged, conn, &described, err);
}

static int single_submit(struct clq_conn *conn, uint32_t op, const void *desc,
			 const struct clq_job_options *options, struct clq_job **job,
			 struct clq_error *err)
{
	struct clq_link link = { .op = op, .desc = desc };
	struct work work = { .stage = single_stage, .subject = &link };

	return client_job_submit(conn, &work, options, job, err);
}

int clq_submit_gemm(struct clq_conn *conn, const struct clq_gemm_desc *desc,
		    const struct clq_job_options *options, struct clq_job **job,
		    struct clq_error *err)
{
	return single_submit(conn, CLQ_OP_GEMM, desc, options, job, err);
}

int clq_submit_conv(struct clq_conn *conn, const struct clq_conv_desc *desc,
		    const struct clq_job_options *options, struct clq_job **job,
		    struct clq_error *err)
{
	return single_submit(conn, CLQ_OP_CONV, desc, options, job, err);
}

int clq_submit_reduce(struct clq_conn *conn, const struct clq_reduce_desc *desc,
		      const struct clq_job_options *options, struct clq_job **job,
		      struct clq_error *err)
{
	return single_submit(conn, CLQ_OP_REDUCE, desc, options, job, err);
}
