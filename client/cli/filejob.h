/* What gemm, conv and reduce share: arrays from files, one job, and the result. */
#ifndef CLI_FILEJOB_H
#define CLI_FILEJOB_H

#include "cli/task.h"

#define FILEJOB_OPTIONS                                                                            \
	(TAKES(OUTPUT) | TAKES(DTYPE) | TAKES(DECIMAL) | TAKES(VERIFY) | TAKES(DEVICE) |           \
	 TAKES(PRIORITY) | TAKES(BUDGET_MS) | TAKES(LABEL) | TAKES(QUIET) | TAKES(JSON))

struct filejob {
	struct task task;
	const char *paths[TASK_INPUTS]; /* NULL for an input that is left out */
	bool force_complex;		/* as a scalar is */
	uint32_t hidden_axes; /* leading axes of length 1 that the result is saved without */

	/* Completes the descriptor once the inputs have their shapes. May be NULL. */
	int (*prepare)(struct filejob *job, const struct args *args, struct clq_error *err);
};

int filejob_run(struct filejob *job, const struct args *args, struct clq_error *err);

#endif
