/* The products of factoring and solving, as phases. */
#include "common/base/arith.h"
#include "ops/solve/phases.h"

/* Residues beat multiply-adds in software from this depth on, and native ones only on a block. */
#define SOFTWARE_DEPTH 64

/*
 * Gives an operand as a product's kernel takes it: row by row and, unless it can start anywhere,
 * at the start of that array.
 */
static struct matrix operand_of(struct stage *stage, uint8_t array, const struct matrix *from,
				struct range rows, struct range columns, bool starts_anywhere)
{
	if (starts_anywhere && from->across == 1 && !from->conjugate)
		return *from;
	struct matrix to = matrix_dense(stage, array, rows, columns, range_length(columns));

	stage_map(stage, ROWS_COPY, from, &to, rows, columns);
	return to;
}

static struct product_place product_place_of(const struct matrix *matrix, struct range rows,
					     struct range columns)
{
	return (struct product_place){ matrix->array, place_of(matrix, rows.begin, columns.begin) };
}

/* The depth alone decides, as an update's other lengths depend on the memory limit. */
static bool takes_residues(const struct stage *stage, int64_t depth)
{
	const struct tiling *tiling = tiling_of(stage->plan->variant);

	return tiling->planes.step &&
	       (depth == stage->block || (tiling->in_software && depth >= SOFTWARE_DEPTH));
}

static void update_by_way_of_sums(struct stage *stage, const struct product *product,
				  const struct matrix *c, struct range rows, struct range columns)
{
	const struct tiling *tiling = tiling_of(stage->plan->variant);
	uint32_t parts = dtype_parts(op_dtype(stage->plan->op));
	struct range padded = { rows.begin,
				rows.begin + round_up(range_length(rows), tiling->strip_m) };
	struct matrix sums =
		matrix_dense(stage, ARRAY_SUMS, padded, columns,
			     round_up(range_length(columns) * parts, tiling->strip_n) / parts);

	product_pack(stage->plan, product, stage->panel);
	product_multiply(stage->plan, product, stage->panel);
	stage_map(stage, ROWS_SUBTRACT, &sums, c, rows, columns);
}

void stage_update(struct stage *stage, const struct matrix *a, const struct matrix *b,
		  const struct matrix *c, struct range rows, struct range depth,
		  struct range columns)
{
	if (range_length(rows) <= 0 || range_length(columns) <= 0)
		return;
	bool by_residues = takes_residues(stage, range_length(depth));
	bool in_place = tiling_of(stage->plan->variant)->subtracts && !by_residues;
	uint32_t rank = stage->system.batch_rank;
	struct matrix left = operand_of(stage, ARRAY_A, a, rows, depth, in_place);
	struct matrix right = operand_of(stage, ARRAY_B, b, depth, columns, in_place);
	struct product product = {
		.batch_rank = rank,
		.column_rank = 1,
		.column = { { (uint32_t)range_length(columns), .b = right.across, .out = 1 } },
		.m = { .count = (uint32_t)range_length(rows), .a = left.down, .out = c->down },
		.k = { .count = (uint32_t)range_length(depth), .a = left.across, .b = right.down },
		.segment = WHOLE_SEGMENT,
		.whole_k = range_length(depth),
		.by_residues = by_residues,
	};

	for (uint32_t i = 0; i < rank; i++)
		product.batch[rank - 1 - i] =
			(struct product_axis){ .count = (uint32_t)stage->panel->count[i],
					       .a = left.batch[i],
					       .b = right.batch[i],
					       .out = c->batch[i] };
	if (in_place)
		product_subtract(stage->plan, &product, product_place_of(&left, rows, depth),
				 product_place_of(&right, depth, columns),
				 product_place_of(c, rows, columns), stage->panel);
	else
		update_by_way_of_sums(stage, &product, c, rows, columns);
}
