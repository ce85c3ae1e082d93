#include "cli/command.h"
#include "cli/filejob.h"

#include <string.h>

static int kind_find(const char *name, uint32_t *kind, struct clq_error *err)
{
	for (*kind = 0; clq_reduce_name(*kind); ++*kind)
		if (strcmp(name, clq_reduce_name(*kind)) == 0)
			return 0;
	failure_write(err, CLQ_EINVAL, "unknown reduction \"%.100s\"; the kinds are", name);
	for (uint32_t i = 0; clq_reduce_name(i); i++)
		failure_write(err, CLQ_EINVAL, "%s %s", err->message, clq_reduce_name(i));
	return CLQ_EINVAL;
}

static int run(const struct args *args, struct clq_error *err)
{
	struct filejob job = { .task = task_of(TASK_REDUCE), .paths = { args->operands[1] } };
	struct clq_reduce_desc *reduce = &job.task.reduce;
	int64_t axes[CLQ_MAX_RANK] = { 0 };

	if (kind_find(args->operands[0], &reduce->kind, err) ||
	    args_integers(args, OPT_AXIS, INT32_MIN, axes, CLQ_MAX_RANK, &reduce->axis_count,
			  err) ||
	    args_real(args, OPT_DDOF, &reduce->ddof, err))
		return CLQ_EINVAL;
	for (uint32_t i = 0; i < reduce->axis_count; i++)
		reduce->axes[i] = (int32_t)axes[i];
	reduce->flags = args->values[OPT_KEEPDIMS] ? CLQ_REDUCE_KEEPDIMS : 0;
	return filejob_run(&job, args, err);
}

const struct command command_reduce = {
	.name = "reduce",
	.operands = "KIND X",
	.summary = "Reduces X over some or all of its axes",
	.details = "KIND is one of: sum mean var std prod min max argmin argmax norm1 norm2 sumsq\n"
		   "logsumexp. NaN, ties and empty input are treated as in NumPy.",
	.example = "clq reduce mean activations.npy --axis 0,2,3",
	.options = FILEJOB_OPTIONS | TAKES(AXIS) | TAKES(KEEPDIMS) | TAKES(DDOF),
	.run = run,
};
