#include "cli/task.h"

#include "cli/array.h"
#include "cli/interrupt.h"
#include "cli/progress.h"
#include "cli/screen.h"

#include <math.h>
#include <string.h>

#define TICK_MS 100

int task_setup_init(struct task_setup *setup, const struct args *args, struct clq_error *err)
{
	uint32_t priority = CLQ_PRIORITY_NORMAL - CLQ_PRIORITY_LOW;
	double budget_ms = 0;

	if (args_choice(args, OPT_PRIORITY, &priority, err) ||
	    args_real(args, OPT_BUDGET_MS, &budget_ms, err))
		return CLQ_EINVAL;
	if (args->values[OPT_BUDGET_MS] && budget_ms <= 0)
		return fail(err, CLQ_EINVAL, "--budget-ms is %s; it must be above 0",
			    args->values[OPT_BUDGET_MS]);
	*setup = (struct task_setup){
		.options = { .size = sizeof(setup->options),
			     .flags = args->values[OPT_VERIFY] ? CLQ_JOB_VERIFY : 0,
			     .device = args->values[OPT_DEVICE],
			     .label = args->values[OPT_LABEL],
			     .budget_ns = (uint64_t)ceil(fmin(budget_ms, 1e9) * 1e6),
			     .priority = (int32_t)priority + CLQ_PRIORITY_LOW },
		.quiet = args->values[OPT_QUIET],
	};
	return 0;
}

int task_dtype_option(const struct args *args, uint32_t *dtype, struct clq_error *err)
{
	uint32_t index = 0;
	int rc = args_choice(args, OPT_DTYPE, &index, err);

	*dtype = args->values[OPT_DTYPE] ? CLQ_F16 + index : CLQ_NONE;
	return rc;
}

struct task task_of(enum task_op op)
{
	struct task task;

	memset(&task, 0, sizeof(task));
	task.op = op;
	if (op == TASK_GEMM)
		task.gemm.size = sizeof(task.gemm);
	else if (op == TASK_CONV)
		task.conv.size = sizeof(task.conv);
	else
		task.reduce.size = sizeof(task.reduce);
	return task;
}

const char *task_name(const struct task *task)
{
	if (task->op == TASK_REDUCE)
		return clq_reduce_name(task->reduce.kind);
	if (task->op == TASK_RUN)
		return task->run.kernel;
	return task->op == TASK_GEMM ? "gemm" : "conv";
}

/* The inputs, then the output. */
static struct clq_tensor *task_tensor(struct task *task, size_t index)
{
	struct clq_tensor *tensors[][TASK_INPUTS + 1] = {
		[TASK_GEMM] = { &task->gemm.a, &task->gemm.b, &task->gemm.c, &task->gemm.out },
		[TASK_CONV] = { &task->conv.x, &task->conv.w, &task->conv.bias, &task->conv.out },
		[TASK_REDUCE] = { &task->reduce.x, NULL, NULL, &task->reduce.out },
	};

	return tensors[task->op][index];
}

struct clq_tensor *task_input(struct task *task, size_t index)
{
	return index < TASK_INPUTS ? task_tensor(task, index) : NULL;
}

struct clq_tensor *task_output(struct task *task)
{
	return task_tensor(task, TASK_INPUTS);
}

int task_shape(struct task *task, struct clq_error *err)
{
	if (task->op == TASK_GEMM)
		return clq_gemm_result(&task->gemm, &task->gemm.out, err);
	if (task->op == TASK_CONV)
		return clq_conv_result(&task->conv, &task->conv.out, err);
	return clq_reduce_result(&task->reduce, &task->reduce.out, err);
}

int task_allocate(struct task *task, struct clq_conn *conn, struct clq_error *err)
{
	int rc = 0;

	for (size_t i = 0; i <= TASK_INPUTS && !rc; i++) {
		struct clq_tensor *tensor = task_tensor(task, i);

		if (tensor && tensor->dtype != CLQ_NONE)
			rc = clq_buffer_create(conn,
					       array_count(tensor) * clq_dtype_size(tensor->dtype),
					       &tensor->buffer, err);
	}
	return rc;
}

void task_free(struct task *task)
{
	for (size_t i = 0; i <= TASK_INPUTS; i++)
		if (task_tensor(task, i)) {
			clq_buffer_destroy(task_tensor(task, i)->buffer);
			task_tensor(task, i)->buffer = NULL;
		}
}

static int task_submit(const struct task *task, const struct task_setup *setup,
		       struct clq_job **job, struct clq_error *err)
{
	struct clq_conn *conn = setup->reach.conn;

	if (task->op == TASK_GEMM)
		return clq_submit_gemm(conn, &task->gemm, &setup->options, job, err);
	if (task->op == TASK_CONV)
		return clq_submit_conv(conn, &task->conv, &setup->options, job, err);
	if (task->op == TASK_RUN)
		return clq_submit_run(conn, &task->run, &setup->options, job, err);
	return clq_submit_reduce(conn, &task->reduce, &setup->options, job, err);
}

static int job_follow(struct clq_job *job, const char *title, const struct task_setup *setup,
		      struct clq_job_info *info, struct clq_error *err)
{
	struct progress progress;
	uint64_t revived_at = UINT64_MAX;
	int rc;

	progress_init(&progress, title, setup->quiet);
	do {
		if (interrupt_pending())
			clq_job_cancel(job, NULL);
		rc = clq_job_wait(job, TICK_MS, err);
		clq_job_info(job, info);
		progress_show(&progress, info);
		/* A job that has no number is not with any daemon. */
		if (rc == CLQ_ETIMEDOUT && !info->id && info->retries != revived_at) {
			reach_revive(&setup->reach);
			revived_at = info->retries;
		}
	} while (info->state < CLQ_JOB_DONE);
	progress_fini(&progress);
	return rc;
}

int task_run(const struct task *task, const struct task_setup *setup, struct clq_job_info *info,
	     struct clq_error *err)
{
	struct clq_job *job;
	int rc;

	*info = (struct clq_job_info){ .size = sizeof(*info) };
	interrupt_defer();
	rc = task_submit(task, setup, &job, err);
	if (!rc) {
		rc = job_follow(job, task_name(task), setup, info, err);
		screen_block(stderr, clq_job_log(job), 0);
		clq_job_destroy(job);
	}
	interrupt_allow();
	if (!rc && interrupt_pending())
		return fail(err, CLQ_ECANCELLED, "the job was cancelled");
	return rc;
}
