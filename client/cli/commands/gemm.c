#include "cli/command.h"
#include "cli/filejob.h"

/* In the order of the option's words. */
enum operand_form {
	AS_IT_IS,
	TRANSPOSED,
	ADJOINT,
};

static int form_apply(const struct args *args, enum option_id id, struct clq_tensor *matrix,
		      uint32_t *flags, uint32_t conjugate_flag, struct clq_error *err)
{
	uint32_t form = AS_IT_IS;

	if (args_choice(args, id, &form, err))
		return CLQ_EINVAL;
	if (form != AS_IT_IS)
		*matrix = clq_tensor_transposed(matrix);
	if (form == ADJOINT)
		*flags |= conjugate_flag;
	return 0;
}

static int prepare(struct filejob *job, const struct args *args, struct clq_error *err)
{
	struct clq_gemm_desc *gemm = &job->task.gemm;

	if (form_apply(args, OPT_OP_A, &gemm->a, &gemm->flags, CLQ_GEMM_CONJ_A, err))
		return CLQ_EINVAL;
	return form_apply(args, OPT_OP_B, &gemm->b, &gemm->flags, CLQ_GEMM_CONJ_B, err);
}

static int run(const struct args *args, struct clq_error *err)
{
	const char *addend = args->values[OPT_ADD];
	struct clq_scalar alpha = { 1, 0 }, beta = { addend ? 1 : 0, 0 };
	struct filejob job = { .task = task_of(TASK_GEMM),
			       .paths = { args->operands[0], args->operands[1], addend },
			       .prepare = prepare };

	if (args_scalar(args, OPT_ALPHA, &alpha, err) || args_scalar(args, OPT_BETA, &beta, err))
		return CLQ_EINVAL;
	if (!addend && (beta.re != 0 || beta.im != 0))
		return fail(err, CLQ_EINVAL, "--beta %s has nothing to scale without --add",
			    args->values[OPT_BETA]);
	job.task.gemm.alpha = &alpha;
	job.task.gemm.beta = &beta;
	job.force_complex = alpha.im != 0 || beta.im != 0;
	return filejob_run(&job, args, err);
}

const struct command command_gemm = {
	.name = "gemm",
	.operands = "A B",
	.summary = "Multiplies matrices: alpha A B + beta C0",
	.details = "A and B are .npy, CSV or other text files. Shapes follow numpy.matmul,\n"
		   "batches included. Without -o, the result is printed as text.",
	.example = "clq gemm a.npy b.npy -o c.npy",
	.options = FILEJOB_OPTIONS | TAKES(ALPHA) | TAKES(BETA) | TAKES(ADD) | TAKES(OP_A) |
		   TAKES(OP_B),
	.run = run,
};
