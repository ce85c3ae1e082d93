#include "ops/solve/phases.h"

#include "common/base/arith.h"
#include "ops/plan.h"
#include "ops/walk.h"

/* A tile that transposes is this wide, so that it uses the cache lines of both sides. */
#define TRANSPOSING_COLUMNS 32

/* Lines that lie a multiple of this many elements apart would compete for the same cache sets. */
#define AWKWARD_PITCH 128
#define PITCH_PADDING 8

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
