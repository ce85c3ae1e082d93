/* The parameters of the kernels that factor and solve. See kernels/args.h. */
#ifndef KERNELS_SOLVE_ARGS_H
#define KERNELS_SOLVE_ARGS_H

#ifndef KERNELS_ARGS_H
#include "kernels/args.h"
#endif

/* The columns in a leaf, which is what is factored without a product. */
#define LEAF 16

/* A bit each, so that each is a class of its own. */
enum rows_task {
	/* These do the same to each element. */
	ROWS_COPY = 1,
	ROWS_COPY_LOWER = 2, /* with zeros above the diagonal */
	ROWS_SUBTRACT = 4,
	ROWS_IDENTITY = 8,
	ROWS_NOISE = 16,
	ROWS_SIGN = 32,
	/* These go down each column, LEAF rows in a step. */
	ROWS_NORM = 64,
	ROWS_SWAP = 128,
};

struct rows_args {
	/*
	 * Offsets in the source and the target, and the row's number. A task that goes down the
	 * columns has one row of the sweep for each matrix.
	 */
	struct sweep sweep;
	u32 task;	    /* enum rows_task */
	u32 source, target; /* positions of the first elements */
	u32 line;	    /* position of the first column or, in a swap, of the first row */
	u32 height;	    /* the rows that a task goes down */
	u32 source_down, target_down;
	u32 matrix_rows; /* which bound a swap's pivots */
	u32 backward, conjugate;
};

struct substitute_args {
	struct walk batch;  /* offsets in the triangle and the solution */
	u32 source, target; /* positions of their first elements */
	u32 height, columns, tiles_across;
	u32 source_down, source_across, target_down; /* strides, which may be negative */
	u32 conjugate, unit;
};

struct factor_args {
	u32 column;	 /* position of the leaf's first column, and row, in the matrix */
	u32 rows, width; /* of the leaf */
	u32 column_stride;
	u32 order; /* pivots for each matrix */
	u32 cholesky;
};

/*
 * The columns that a pass of factor.cl subtracts, its rows in a step, and its steps. So that steps
 * cost about the same, the rest of a row's work counts as half a leaf of terms.
 */
#define PASS_TERMS(pass, width) ((pass) < (width) ? (pass) : 0)
#define PASS_ROWS(args, step_rows, pass)                                                           \
	((step_rows)*LEAF / (PASS_TERMS(pass, (args).width) + LEAF / 2))
#define PASS_STEPS(args, step_rows, pass) (((args).rows - 1) / PASS_ROWS(args, step_rows, pass) + 1)

#endif
