/*
 * Factoring and solving, which are two operations with the same kernels. The plan's axes are the
 * batch axes, and then the columns. stages.c has the algorithm.
 */
#include "common/base/arith.h"
#include "ops/plan.h"
#include "ops/product/emulation.h"
#include "ops/solve/stages.h"
#include "ops/solve/verdict.h"

#include <math.h>
#include <string.h>

/* The self-test has two blocks, the second of which ends inside a leaf. */
#define TEST_ORDER 35
#define TEST_SIDES 3
#define TEST_PIVOT 256

static bool needs_products(const struct system *system)
{
	return MAX(system->rows, system->columns) > LEAF;
}

/* The mma rung has no tiles for f64, so beside its residues the native ones are the gpu rung's. */
static bool native_choose(uint32_t dtype, const struct product_size *largest,
			  const struct device_caps *caps, struct variant *variant)
{
	enum rung rung = variant->rung;
	bool suits;

	variant->rung = MAX(rung, RUNG_GPU);
	suits = product_choose(dtype, largest, caps, variant);
	variant->rung = rung;
	return suits;
}

/*
 * One product kernel does all the updates, so it is chosen for the largest. Where f64 is emulated,
 * residues take over the deep ones, which are most of the work.
 */
static bool solve_choose(const struct wire_op *op, const struct device_caps *caps,
			 struct variant *variant)
{
	uint32_t dtype = op_dtype(op);
	struct system system;

	system_init(&system, op);
	double matrices = (double)system_matrices(&system),
	       side = (double)MAX(system.rows, 2 * LEAF), block = (double)block_columns(&system);
	struct product_size largest = { matrices,	  side, side, block, matrices, matrices,
					.along_k_a = true };
	struct product_size usual = largest;

	usual.m = ceil(side / 2);
	usual.n = fmax(system.factors ? ceil((double)system.columns / 2) : 0, (double)system.sides);
	bool emulates = side > block && (double)system.order >= block &&
			emulation_is_wanted(dtype, &usual, caps, variant->rung);

	if ((variant->rung < RUNG_GPU && !emulates) || variant->trial)
		return false;
	variant->fp64 = dtype_needs_f64(dtype) ? CLQ_FP64_NATIVE : CLQ_FP64_NONE;
	if (variant->fp64 && !caps->f64)
		variant->fp64 = CLQ_FP64_EMULATED;
	if (!needs_products(&system))
		snprintf(variant->name, sizeof(variant->name), "one leaf");
	else if (variant->fp64 == CLQ_FP64_EMULATED)
		software_choose(dtype, caps, variant);
	else if (!native_choose(dtype, &largest, caps, variant))
		return false;
	solve_kernels_choose(dtype, caps, variant);
	return !emulates || residues_choose(dtype, &usual, caps, variant);
}

static void solve_axes(struct plan *plan)
{
	struct system system;

	system_init(&system, plan->op);
	for (uint32_t i = 0; i < system.batch_rank; i++)
		plan_axis(plan, system.views[WIRE_OUT].shape[i], 1, false);
	plan_axis(plan, MAX(system.columns, system.sides), block_columns(&system), true);
}

static void products_measure(const struct plan *plan, const struct product_size *size,
			     double bytes[PLAN_ARRAYS])
{
	const struct tiling *tiling = tiling_of(plan->variant);
	uint32_t dtype = op_dtype(plan->op);

	product_measure(plan, size, size, bytes);
	bytes[ARRAY_A] = size->batches * size->m * size->k * (double)dtype_size(dtype);
	bytes[ARRAY_B] = size->batches * size->k * size->n * (double)dtype_size(dtype);
	if (tiling->planes.step)
		residues_measure(plan, size, WHOLE_SEGMENT, bytes);
	/* There is always one segment. */
	bytes[ARRAY_TOTALS] = 0;
	bytes[ARRAY_SUMS] =
		size->batches * real_bytes(dtype) *
		(double)round_up((int64_t)size->m, tiling->strip_m) *
		(double)round_up((int64_t)size->n * dtype_parts(dtype), tiling->strip_n);
}

static void solve_measure(const struct plan *plan, double bytes[PLAN_ARRAYS])
{
	uint32_t dtype = op_dtype(plan->op);
	struct system system;
	double matrices = 1;

	system_init(&system, plan->op);
	for (uint32_t i = 0; i < system.batch_rank; i++)
		matrices *= (double)plan->axes[i].extent;
	int64_t slab = plan->axes[system.batch_rank].extent;
	int64_t factored = system.factors ? MIN(slab, system.columns) : 0;
	int64_t sides = MIN(slab, system.sides), block = MIN(block_columns(&system), system.order);
	int64_t loaded = slab >= system.columns ? system.columns : factored;
	bool stores_factors = !sides || factored < system.columns;
	double column = matrices * (double)system.rows * (double)dtype_size(dtype);

	bytes[ARRAY_INPUT] = column * (double)MAX(MAX(loaded, sides), block);
	bytes[ARRAY_OUTPUT] = column * (double)MAX(stores_factors ? factored : 0, sides);
	bytes[ARRAY_FACTORS] = column * (double)line_room(loaded);
	bytes[ARRAY_SIDES] = column * (double)line_room(sides);
	bytes[ARRAY_PIVOTS] = matrices * (double)system.order * sizeof(int64_t);
	bytes[ARRAY_INFO] = matrices * sizeof(int64_t);
	bytes[ARRAY_NORMS] = matrices * 2 * (double)system.order * real_bytes(dtype);
	if (needs_products(&system))
		products_measure(plan,
				 &(struct product_size){ matrices, (double)system.rows,
							 (double)MAX(factored, sides),
							 (double)block, .batches_a = matrices,
							 .batches_b = matrices },
				 bytes);
	/* The leaf that is being factored. */
	if (factored)
		bytes[ARRAY_A] = fmax(bytes[ARRAY_A], matrices * (double)dtype_size(dtype) *
							      (double)(line_room(system.rows) *
								       MIN(system.order, LEAF)));
}

/* The self-test of either operation is a solve, as that uses every kernel. */
static void solve_self_test(const struct variant *variant, struct wire_op *op)
{
	int64_t order = variant->kernels[KERNEL_MULTIPLY].source ? TEST_ORDER : LEAF - 3;
	struct wire_tensor a = { .dtype = op_dtype(op), .rank = 2, .shape = { order, order } };

	op->type = WIRE_OP_SOLVE;
	op->flags = 0;
	op->solve = (struct wire_solve){ .kind = CLQ_SOLVE_GENERAL };
	op->tensors[WIRE_IN0] = op->tensors[WIRE_IN1] = a;
	op->tensors[WIRE_IN1].shape[1] = TEST_SIDES;
}

static double complex solve_expect(const struct wire_op *op, const struct self_test_inputs *inputs,
				   int64_t index)
{
	(void)op;
	(void)inputs;
	return (double)(index % 7 - 3);
}

/* Large elements off the diagonal make A well conditioned, and make its rows swap. */
static void solve_arrange(const struct variant *variant, const struct wire_op *op,
			  double complex *const values[WIRE_OUT])
{
	(void)variant;
	int64_t order = op->tensors[WIRE_IN0].shape[0];
	double complex *a = values[WIRE_IN0], *b = values[WIRE_IN1];

	for (int64_t i = 0; i < order; i++)
		a[i * order + order - 1 - i] += TEST_PIVOT;
	for (int64_t i = 0; i < order * TEST_SIDES; i++) {
		b[i] = 0;
		for (int64_t k = 0; k < order; k++)
			b[i] += a[i / TEST_SIDES * order + k] *
				solve_expect(op, NULL, k * TEST_SIDES + i % TEST_SIDES);
	}
}

#define SYSTEM_OPS                                                                                 \
	{                                                                                          \
		.choose = solve_choose, .axes = solve_axes, .measure = solve_measure,              \
		.stages = solve_stages, .lay_out = solve_lay_out, .conclude = solve_conclude,      \
		.self_test = solve_self_test, .arrange = solve_arrange, .expect = solve_expect,    \
	}

const struct op_ops factor_ops = SYSTEM_OPS;
const struct op_ops solve_ops = SYSTEM_OPS;
