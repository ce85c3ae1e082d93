/* One job of any operation, from its descriptor to its end. */
#ifndef CLI_TASK_H
#define CLI_TASK_H

#include "cli/reach.h"

#define TASK_INPUTS 3

enum task_op {
	TASK_GEMM,
	TASK_CONV,
	TASK_REDUCE,
	TASK_RUN, /* has no tensors: only task_name and task_run take it */
};

struct task {
	enum task_op op;
	union {
		struct clq_gemm_desc gemm;
		struct clq_conv_desc conv;
		struct clq_reduce_desc reduce;
		struct clq_run_desc run;
	};
};

/* How to run tasks. */
struct task_setup {
	struct reach reach;
	struct clq_job_options options;
	bool quiet;
};

/* Reads the options that all jobs take. It does not connect. */
int task_setup_init(struct task_setup *setup, const struct args *args, struct clq_error *err);

/* The value of --dtype, or CLQ_NONE. */
int task_dtype_option(const struct args *args, uint32_t *dtype, struct clq_error *err);

struct task task_of(enum task_op op);
const char *task_name(const struct task *task);

/* In the descriptor's order, and NULL past the operation's last. An absent one has no dtype. */
struct clq_tensor *task_input(struct task *task, size_t index);
struct clq_tensor *task_output(struct task *task);

/* Checks the inputs, and describes the output. */
int task_shape(struct task *task, struct clq_error *err);

/* Gives each tensor, which must be dense, a buffer. task_free undoes even a part of that. */
int task_allocate(struct task *task, struct clq_conn *conn, struct clq_error *err);
void task_free(struct task *task);

/* Runs the job to its end, showing progress and obeying Ctrl-C. Prints a failed job's log. */
int task_run(const struct task *task, const struct task_setup *setup, struct clq_job_info *info,
	     struct clq_error *err);

#endif
