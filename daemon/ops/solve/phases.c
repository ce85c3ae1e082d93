#include "ops/solve/phases.h"

#include "common/base/arith.h"
#include "common/shapes/tensor.h"
#include "ops/plan.h"
#include "ops/product/emulation.h"
#include "ops/walk.h"

#define SOLVE_FILES(element, file)                                                                 \
	KERNEL_FILE("solve/args.h") KERNEL_FILE("solve/" element) KERNEL_FILE("solve/" file)

KERNEL_SOURCE(solve_rows_source, "rows", rows_args, 2, SOLVE_FILES("element.cl", "rows.cl"));
KERNEL_SOURCE(factor_source, "factor", factor_args, 3, SOLVE_FILES("element.cl", "factor.cl"));
KERNEL_SOURCE(substitute_source, "substitute", substitute_args, 2,
	      SOLVE_FILES("element.cl", "substitute.cl"));
KERNEL_SOURCE(soft_substitute_source, "substitute", substitute_args, 2,
	      SOFT_FILES SOLVE_FILES("soft_element.cl", "substitute.cl"));
KERNEL_SOURCE(soft_rows_source, "rows", rows_args, 2,
	      SOFT_FILES SOLVE_FILES("soft_element.cl", "rows.cl"));
KERNEL_SOURCE(soft_factor_source, "factor", factor_args, 3,
	      SOFT_FILES SOLVE_FILES("soft_element.cl", "factor.cl"));

/* Residues beat multiply-adds in software from this depth on, and native ones only on a block. */
#define SOFTWARE_DEPTH 64

/* A tile that transposes is this wide, so that it uses the cache lines of both sides. */
#define TRANSPOSING_COLUMNS 32

/* Lines that lie a multiple of this many elements apart would compete for the same cache sets. */
#define AWKWARD_PITCH 128
#define PITCH_PADDING 8

/* An item of the factor kernel has the loads of so many columns under way at once. */
#define COLUMNS_AHEAD 4

static uint32_t factor_step_rows(const struct variant *variant)
{
	return variant->local_size == 1 ? lone_item_work(variant, 1024) : 8 * variant->local_size;
}

static uint32_t substituted_columns(const struct variant *variant)
{
	return variant->local_size == 1 ? light_tile_elements(variant) / LEAF
					: MAX(variant->local_size / LEAF, 1);
}

/* A group saves launches by taking a whole block. Elsewhere products are much the faster. */
int64_t substituted_rows(const struct variant *variant)
{
	return tiling_of(variant)->subtracts ? MOST_BLOCK_COLUMNS : LEAF;
}

void solve_kernels_choose(uint32_t dtype, const struct device_caps *caps, struct variant *variant)
{
	static const struct {
		uint32_t kernel;
		const struct kernel_source *native, *soft;
	} kernels[] = {
		{ KERNEL_ROWS, &solve_rows_source, &soft_rows_source },
		{ KERNEL_FACTOR, &factor_source, &soft_factor_source },
		{ KERNEL_SUBSTITUTE, &substitute_source, &soft_substitute_source },
	};
	struct kernel_spec *factor = &variant->kernels[KERNEL_FACTOR],
			   *substitute = &variant->kernels[KERNEL_SUBSTITUTE];
	bool is_soft = dtype_needs_f64(dtype) && !caps->f64;

	product_subtract_choose(variant);
	for (size_t i = 0; i < COUNT_OF(kernels); i++) {
		struct kernel_spec *spec = &variant->kernels[kernels[i].kernel];

		kernel_spec_init(spec, is_soft ? kernels[i].soft : kernels[i].native, caps, dtype,
				 variant->local_size);
		kernel_spec_define(spec, "SOFT_F64", is_soft);
	}
	kernel_spec_define(factor, "STEP_ROWS", factor_step_rows(variant));
	kernel_spec_define(factor, "AHEAD",
			   is_soft || variant->local_size == 1 ? 1 : COLUMNS_AHEAD);
	kernel_spec_define(substitute, "TILE_COLUMNS", substituted_columns(variant));
	kernel_spec_define(substitute, "KEEPS_SQUARE",
			   variant->local_size > 1 &&
				   dtype_size(dtype) * LEAF *
						   (LEAF + substituted_columns(variant)) <=
					   caps->local_bytes);
	kernel_spec_define(substitute, "HAS_SQUARES", substituted_rows(variant) > LEAF);
}

int64_t line_pitch(int64_t length)
{
	int64_t pitch = round_up(length, SUBTRACTED_RUN);

	return pitch + (pitch % AWKWARD_PITCH ? 0 : PITCH_PADDING);
}

int64_t line_room(int64_t length)
{
	int64_t pitch = round_up(length, SUBTRACTED_RUN);

	return pitch + (pitch < AWKWARD_PITCH ? 0 : PITCH_PADDING);
}

static uint32_t place_of(const struct matrix *matrix, int64_t row, int64_t column)
{
	return matrix->origin + (uint32_t)row * matrix->down + (uint32_t)column * matrix->across;
}

struct matrix matrix_dense(const struct stage *stage, uint8_t array, struct range rows,
			   struct range columns, int64_t down)
{
	struct matrix matrix = { .array = array, .down = (uint32_t)down, .across = 1 };
	int64_t stride = range_length(rows) * down;

	matrix.origin = -place_of(&matrix, rows.begin, columns.begin);
	for (uint32_t i = stage->system.batch_rank; i-- > 0; stride *= stage->panel->count[i])
		matrix.batch[i] = (uint32_t)stride;
	return matrix;
}

struct matrix matrix_transposed(struct matrix matrix)
{
	uint32_t down = matrix.down;

	matrix.down = matrix.across;
	matrix.across = down;
	return matrix;
}

/* Gives that part of a slot as a region, and says how it lies in the array. */
static struct region region_of(const struct stage *stage, enum wire_slot slot, struct range rows,
			       struct range columns, enum region_order order, struct matrix *matrix)
{
	uint32_t rank = stage->system.batch_rank, strides[CLQ_MAX_RANK];
	struct box box = { 0 };

	for (uint32_t i = 0; i < rank; i++) {
		box.start[i] = stage->panel->start[i];
		box.count[i] = stage->panel->count[i];
	}
	box.start[rank] = rows.begin;
	box.count[rank] = range_length(rows);
	box.start[rank + 1] = columns.begin;
	box.count[rank + 1] = range_length(columns);
	struct region region = region_make(slot, &stage->system.views[slot], &box, order, strides);

	for (uint32_t i = 0; i < rank; i++)
		matrix->batch[i] = strides[i];
	matrix->down = strides[rank];
	matrix->across = strides[rank + 1];
	matrix->origin = -place_of(matrix, rows.begin, columns.begin);
	return region;
}

struct matrix stage_upload(struct stage *stage, enum wire_slot slot, struct range rows,
			   struct range columns)
{
	struct matrix matrix = { .array = ARRAY_INPUT };

	panel_transfer(stage->panel, PHASE_UPLOAD, ARRAY_INPUT,
		       region_of(stage, slot, rows, columns, ORDER_OF_MEMORY, &matrix));
	return matrix;
}

void stage_download(struct stage *stage, enum wire_slot slot, enum rows_task copy,
		    const struct matrix *from, struct range rows, struct range columns)
{
	struct matrix to = { .array = ARRAY_OUTPUT };
	struct region region = region_of(stage, slot, rows, columns, ORDER_OF_MEMORY, &to);

	stage_map(stage, copy, from, &to, rows, columns);
	panel_transfer(stage->panel, PHASE_DOWNLOAD, ARRAY_OUTPUT, region);
}

void stage_transfer_whole(struct stage *stage, enum phase_kind kind, enum wire_slot slot,
			  uint8_t array)
{
	const struct wire_tensor *view = &stage->system.views[slot];
	struct range rows = { 0, view->shape[stage->system.batch_rank] };
	struct range columns = { 0, view->shape[stage->system.batch_rank + 1] };

	if (view->dtype)
		panel_transfer(stage->panel, kind, array,
			       region_of(stage, slot, rows, columns, ORDER_OF_AXES,
					 &(struct matrix){ 0 }));
}

/* Appends a phase of the rows kernel, whose sweep has so many rows of each matrix. */
static struct phase *rows_phase(struct stage *stage, enum rows_task task, const struct matrix *from,
				const struct matrix *to, int64_t rows, int64_t columns)
{
	const struct variant *variant = stage->plan->variant;
	const uint8_t arrays[KERNEL_ARRAYS] = { from->array, to->array };
	struct phase *phase = panel_kernel(stage->panel, KERNEL_ROWS, arrays);
	struct rows_args *args = phase_args(phase);
	struct sweep *sweep = &args->sweep;
	bool goes_down = task >= ROWS_NORM;
	bool transposes = !goes_down && MAX(from->across, to->across) > 1;

	args->task = task;
	args->conjugate = from->conjugate;
	walk_add(&sweep->row, (uint32_t)rows, from->down, to->down, 1);
	for (uint32_t i = stage->system.batch_rank; i-- > 0;)
		walk_add(&sweep->row, (uint32_t)stage->panel->count[i], from->batch[i],
			 to->batch[i], 0);
	sweep->rows = walk_count(&sweep->row);
	sweep->stride[0] = from->across;
	sweep->stride[1] = to->across;
	sweep->columns = (uint32_t)(transposes ? MIN(columns, TRANSPOSING_COLUMNS) : columns);
	sweep_tile(sweep, variant->local_size,
		   light_tile_elements(variant) / (goes_down ? LEAF : 1),
		   goes_down ? 1 : COLUMNS_PER_ITEM);
	sweep->columns = (uint32_t)columns;
	sweep->tiles_across = (uint32_t)divide_up(columns, sweep->tile_columns);
	phase->tiles = sweep->tiles_across * (uint64_t)divide_up(sweep->rows, sweep->tile_rows);
	return phase;
}

void stage_map(struct stage *stage, enum rows_task task, const struct matrix *from,
	       const struct matrix *to, struct range rows, struct range columns)
{
	struct rows_args *args = phase_args(
		rows_phase(stage, task, from, to, range_length(rows), range_length(columns)));

	args->source = POSITION(place_of(from, rows.begin, columns.begin));
	args->target = POSITION(place_of(to, rows.begin, columns.begin));
	args->line = POSITION(columns.begin);
}

/* Appends a task that goes down so many rows of each column. */
static struct rows_args *columns_phase(struct stage *stage, enum rows_task task,
				       const struct matrix *from, const struct matrix *to,
				       int64_t height, struct range columns)
{
	struct phase *phase = rows_phase(stage, task, from, to, 1, range_length(columns));
	struct rows_args *args = phase_args(phase);

	phase->steps = (uint32_t)divide_up(height, LEAF);
	args->height = (uint32_t)height;
	args->source_down = from->down;
	args->target_down = to->down;
	return args;
}

void stage_measure(struct stage *stage, const struct matrix *from, int64_t rows,
		   struct range columns, int64_t norms_row)
{
	struct range all = { 0, stage->system.order };
	struct matrix norms =
		matrix_dense(stage, ARRAY_NORMS, (struct range){ 0, 2 }, all, all.end);
	struct rows_args *args = columns_phase(stage, ROWS_NORM, from, &norms, rows, columns);

	args->source = POSITION(place_of(from, 0, columns.begin));
	args->target = POSITION(place_of(&norms, norms_row, columns.begin));
}

void stage_swap(struct stage *stage, const struct matrix *matrix, struct range rows,
		struct range columns, bool backward)
{
	struct range all = { 0, stage->system.order };

	if (!stage->system.has_pivots || range_length(rows) <= 0 || range_length(columns) <= 0)
		return;
	struct matrix pivots =
		matrix_dense(stage, ARRAY_PIVOTS, (struct range){ 0, 1 }, all, all.end);
	struct rows_args *args =
		columns_phase(stage, ROWS_SWAP, &pivots, matrix, range_length(rows), columns);

	args->source = POSITION(0);
	args->target = POSITION(place_of(matrix, 0, columns.begin));
	args->line = POSITION(rows.begin);
	args->matrix_rows = (uint32_t)stage->system.rows;
	args->backward = backward;
}

static uint64_t stage_matrices(const struct stage *stage)
{
	uint64_t matrices = 1;

	for (uint32_t i = 0; i < stage->system.batch_rank; i++)
		matrices *= (uint64_t)stage->panel->count[i];
	return matrices;
}

void stage_factor(struct stage *stage, const struct matrix *matrix, struct range leaf,
		  struct range columns)
{
	static const uint8_t arrays[KERNEL_ARRAYS] = { ARRAY_A, ARRAY_PIVOTS, ARRAY_INFO };
	const struct system *system = &stage->system;
	struct range rows = { leaf.begin, system->rows };
	struct matrix copy = matrix_transposed(
		matrix_dense(stage, ARRAY_A, leaf, rows, line_pitch(range_length(rows))));

	stage_map(stage, ROWS_COPY, matrix, &copy, rows, leaf);
	struct phase *phase = panel_kernel(stage->panel, KERNEL_FACTOR, arrays);
	struct factor_args *args = phase_args(phase);

	*args = (struct factor_args){ .column = POSITION(leaf.begin),
				      .rows = (uint32_t)range_length(rows),
				      .width = (uint32_t)range_length(leaf),
				      .column_stride = copy.across,
				      .order = (uint32_t)system->order,
				      .cholesky = system->cholesky };
	phase->tiles = stage_matrices(stage);
	phase->steps = 0;
	for (uint32_t pass = 0; pass <= args->width; pass++)
		phase->steps += PASS_STEPS(*args, factor_step_rows(stage->plan->variant), pass);
	stage_swap(stage, matrix, leaf, columns, false);
	stage_map(stage, ROWS_COPY, &copy, matrix, rows, leaf);
}

void stage_substitute(struct stage *stage, const struct triangle *triangle, const struct matrix *x,
		      struct range rows, struct range columns)
{
	const struct matrix *t = &triangle->matrix;
	const uint8_t arrays[KERNEL_ARRAYS] = { t->array, x->array };
	struct phase *phase = panel_kernel(stage->panel, KERNEL_SUBSTITUTE, arrays);
	struct substitute_args *args = phase_args(phase);
	int64_t first = triangle->upper ? rows.end - 1 : rows.begin;
	uint32_t sign = triangle->upper ? UINT32_MAX : 1;
	uint32_t leaves = (uint32_t)divide_up(range_length(rows), LEAF);

	*args = (struct substitute_args){
		.source = POSITION(place_of(t, first, first)),
		.target = POSITION(place_of(x, first, columns.begin)),
		.height = (uint32_t)range_length(rows),
		.columns = (uint32_t)range_length(columns),
		.tiles_across = (uint32_t)divide_up(range_length(columns),
						    substituted_columns(stage->plan->variant)),
		.source_down = sign * t->down,
		.source_across = sign * t->across,
		.target_down = sign * x->down,
		.conjugate = t->conjugate,
		.unit = triangle->unit,
	};
	for (uint32_t i = stage->system.batch_rank; i-- > 0;)
		walk_add(&args->batch, (uint32_t)stage->panel->count[i], t->batch[i], x->batch[i],
			 0);
	phase->tiles = args->tiles_across * stage_matrices(stage);
	phase->steps = leaves * (leaves + 1) / 2;
}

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
