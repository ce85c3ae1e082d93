#include "ops/solve/stages.h"

#include "common/base/arith.h"

#define LEAST_BLOCK_COLUMNS 32
#define LEAST_BLOCKS 8

/* Cholesky's updates go in so many bands of rows, each of which stops at the diagonal. */
#define CHOLESKY_BANDS 4

/* The solves that estimate the inverse's norm. */
#define PROBES 2

int64_t block_columns(const struct system *system)
{
	int64_t columns = (int64_t)power_floor((uint64_t)system->order / LEAST_BLOCKS);

	return MIN(MAX(columns, LEAST_BLOCK_COLUMNS), MOST_BLOCK_COLUMNS);
}

/*
 * A batch goes through four kinds of pass, each over one slab: to factor it, to give it the row
 * swaps of later slabs, to solve for it, and to probe. A pass's first stage loads and its last
 * stores. Given factors that fit in one slab have only that load, and larger ones are fetched block
 * by block as they are used. One more stage ends the batch.
 */
struct schedule {
	int64_t slab, block, blocks;
	int64_t factor_slabs, side_slabs, probes;
	int64_t block_stages, factor_stages, side_stages;
	bool is_resident; /* the factors stay whole in their array */
	enum wire_slot factors;
};

static struct schedule schedule_of(const struct plan *plan, const struct system *system)
{
	struct schedule s = { .slab = plan->axes[system->batch_rank].extent,
			      .block = block_columns(system) };

	s.blocks = divide_up(system->order, s.block);
	s.is_resident = s.slab >= system->columns;
	s.factor_slabs = system->factors ? divide_up(system->columns, s.slab) : s.is_resident;
	s.side_slabs = divide_up(system->sides, s.slab);
	s.probes = system->factors && system->sides && !system->inverts ? PROBES : 0;
	s.block_stages = s.block / LEAF + 1;
	s.factor_stages = system->factors ? 2 + s.blocks * s.block_stages : 1;
	s.side_stages = 2 + 2 * s.blocks;
	s.factors = !system->factors ? WIRE_IN0 : system->sides ? WIRE_SCRATCH : WIRE_OUT;
	return s;
}

uint64_t solve_stages(const struct plan *plan)
{
	struct system system;

	system_init(&system, plan->op);
	struct schedule s = schedule_of(plan, &system);

	return (uint64_t)(s.factor_slabs * (s.factor_stages + 1) +
			  (s.side_slabs + s.probes) * s.side_stages + 1);
}

static struct range part_of(int64_t index, int64_t length, int64_t end)
{
	return (struct range){ MIN(index * length, end), MIN((index + 1) * length, end) };
}

static struct range all_rows(const struct stage *stage)
{
	return (struct range){ 0, stage->system.rows };
}

static struct matrix slab_of(const struct stage *stage, uint8_t array, struct range columns)
{
	return matrix_dense(stage, array, all_rows(stage), columns,
			    line_pitch(range_length(columns)));
}

static void slab_load(struct stage *stage, enum wire_slot slot, enum rows_task copy,
		      const struct matrix *slab, struct range columns)
{
	struct matrix input = stage_upload(stage, slot, all_rows(stage), columns);

	stage_map(stage, copy, &input, slab, all_rows(stage), columns);
}

/*
 * Halving a block again and again comes to this: once so many of its columns are done, the last so
 * many are applied to the next so many.
 */
static int64_t columns_due(int64_t done)
{
	return done & -done;
}

/* That part of the block, counted from its end for an upper triangle. */
static struct range block_part(struct range block, bool upper, int64_t begin, int64_t end)
{
	begin = MIN(begin, range_length(block));
	end = MIN(end, range_length(block));
	return upper ? (struct range){ block.end - end, block.end - begin }
		     : (struct range){ block.begin + begin, block.begin + end };
}

/* Solves for the block's rows of x, and subtracts them from the rows that are still to come. */
static void block_solve(struct stage *stage, const struct triangle *t, const struct matrix *x,
			struct range block, struct range columns)
{
	struct range rest = t->upper ? (struct range){ 0, block.begin }
				     : (struct range){ block.end, stage->system.rows };
	int64_t part = substituted_rows(stage->plan->variant);

	for (int64_t done = part; done - part < range_length(block); done += part) {
		int64_t due = columns_due(done);

		stage_substitute(stage, t, x, block_part(block, t->upper, done - part, done),
				 columns);
		stage_update(stage, &t->matrix, x, x, block_part(block, t->upper, done, done + due),
			     block_part(block, t->upper, done - due, done), columns);
	}
	stage_update(stage, &t->matrix, x, x, rest, block, columns);
}

/* Applies columns that have been factored to later ones. */
static void factored_apply(struct stage *stage, const struct matrix *lower, struct range factored,
			   const struct matrix *slab, struct range columns)
{
	if (range_length(columns) <= 0)
		return;
	if (!stage->system.cholesky) {
		block_solve(stage, &(struct triangle){ *lower, .unit = true }, slab, factored,
			    columns);
		return;
	}
	struct matrix upper = matrix_transposed(*lower);
	int64_t band = MAX(divide_up(range_length(columns), CHOLESKY_BANDS), MOST_BLOCK_COLUMNS);

	upper.conjugate = true;
	for (int64_t row = columns.begin; row < columns.end; row += band) {
		int64_t end = MIN(row + band, columns.end);
		struct range rows = { row, end < columns.end ? end : stage->system.rows };

		stage_update(stage, lower, &upper, slab, rows, factored,
			     (struct range){ columns.begin, end });
	}
}

static void leaf_factor(struct stage *stage, const struct matrix *slab, struct range columns,
			struct range block, int64_t index)
{
	int64_t done = (index + 1) * LEAF, due = columns_due(done);
	struct range leaf = block_part(block, false, done - LEAF, done);

	if (!range_length(leaf))
		return;
	stage_factor(stage, slab, leaf, columns);
	factored_apply(stage, slab, block_part(block, false, done - due, done), slab,
		       block_part(block, false, done, done + due));
}

/* A slab was stored with all of its own swaps, so those come before the first of its blocks. */
static void stored_block_apply(struct stage *stage, const struct schedule *s, struct range block,
			       const struct matrix *slab, struct range columns)
{
	struct matrix lower = stage_upload(
		stage, s->factors, (struct range){ block.begin, stage->system.rows }, block);

	if (block.begin % s->slab == 0)
		stage_swap(stage, slab,
			   part_of(block.begin / s->slab, s->slab, stage->system.order), columns,
			   false);
	factored_apply(stage, &lower, block, slab, columns);
}

static void factor_pass(struct stage *stage, const struct schedule *s, int64_t pass, int64_t at)
{
	const struct system *system = &stage->system;
	struct range columns = part_of(pass, s->slab, system->columns);
	struct matrix slab = slab_of(stage, ARRAY_FACTORS, columns);
	enum rows_task copy = system->cholesky ? ROWS_COPY_LOWER : ROWS_COPY;

	if (at == 0) {
		slab_load(stage, WIRE_IN0, copy, &slab, columns);
		if (system->factors && system->sides)
			stage_measure(stage, &slab, system->rows, columns, 0);
		return;
	}
	if (at == s->factor_stages - 1) {
		if (!s->is_resident || !system->sides)
			stage_download(stage, s->factors, copy, &slab, all_rows(stage), columns);
		return;
	}
	struct range block = part_of((at - 1) / s->block_stages, s->block, system->order);
	int64_t leaf = (at - 1) % s->block_stages;

	if (block.begin < columns.begin && leaf == 0)
		stored_block_apply(stage, s, block, &slab, columns);
	else if (block.begin < columns.begin || block.begin >= columns.end)
		return;
	else if (leaf < s->block_stages - 1)
		leaf_factor(stage, &slab, columns, block, leaf);
	else
		factored_apply(stage, &slab, block, &slab,
			       (struct range){ block.end, columns.end });
}

static void late_swaps_pass(struct stage *stage, const struct schedule *s, int64_t pass)
{
	struct range columns = part_of(pass, s->slab, stage->system.columns);
	struct range later = { columns.end, stage->system.order };
	struct matrix slab = slab_of(stage, ARRAY_FACTORS, columns);

	if (!stage->system.has_pivots || range_length(later) <= 0)
		return;
	slab_load(stage, s->factors, ROWS_COPY, &slab, columns);
	stage_swap(stage, &slab, later, columns, false);
	stage_download(stage, s->factors, ROWS_COPY, &slab, all_rows(stage), columns);
}

/* Returns those rows and columns of the factors, or of their transpose. */
static struct matrix factors_fetch(struct stage *stage, const struct schedule *s, bool transposes,
				   struct range down, struct range across)
{
	struct matrix found = s->is_resident ? slab_of(stage, ARRAY_FACTORS, all_rows(stage))
			      : transposes   ? stage_upload(stage, s->factors, across, down)
					     : stage_upload(stage, s->factors, down, across);

	return transposes ? matrix_transposed(found) : found;
}

/* Does one block of a solve: first those of a lower triangle, and then those of an upper one. */
static void triangle_stage(struct stage *stage, const struct schedule *s, uint32_t flags,
			   int64_t at, const struct matrix *x, struct range columns)
{
	const struct system *system = &stage->system;
	bool upper = at >= s->blocks, transposes = flags & CLQ_SOLVE_TRANSPOSE;
	bool conjugates = flags & CLQ_SOLVE_CONJ, unit = upper == transposes;
	struct range block = part_of(upper ? 2 * s->blocks - 1 - at : at, s->block, system->order);
	struct range rows = { upper ? 0 : block.begin, upper ? block.end : system->order };

	if (system->cholesky) {
		transposes = conjugates = upper;
		unit = false;
	} else if (!system->has_pivots) {
		if (upper != ((bool)(flags & CLQ_SOLVE_UPPER) != transposes))
			return;
		unit = flags & CLQ_SOLVE_UNIT;
	}
	struct triangle triangle = { factors_fetch(stage, s, transposes, rows, block), upper,
				     unit };

	triangle.matrix.conjugate = conjugates;
	block_solve(stage, &triangle, x, block, columns);
}

/* Does a stage of solving for x, between its loading and its storing. */
static void solve_stage(struct stage *stage, const struct schedule *s, uint32_t flags, int64_t at,
			const struct matrix *x, struct range columns)
{
	bool transposes = flags & CLQ_SOLVE_TRANSPOSE;

	if (at > 0 && at < s->side_stages - 1)
		triangle_stage(stage, s, flags, at - 1, x, columns);
	else if (transposes == (at > 0))
		stage_swap(stage, x, all_rows(stage), columns, transposes);
}

static void sides_pass(struct stage *stage, const struct schedule *s, int64_t pass, int64_t at)
{
	const struct system *system = &stage->system;
	struct range columns = part_of(pass, s->slab, system->sides);
	struct matrix x = slab_of(stage, ARRAY_SIDES, columns);

	if (at == 0 && pass == 0)
		stage_transfer_whole(stage, PHASE_UPLOAD, WIRE_IN2, ARRAY_PIVOTS);
	if (at == 0 && system->inverts)
		stage_map(stage, ROWS_IDENTITY, &x, &x, all_rows(stage), columns);
	else if (at == 0)
		slab_load(stage, WIRE_IN1, ROWS_COPY, &x, columns);
	solve_stage(stage, s, stage->plan->op->flags, at, &x, columns);
	if (at < s->side_stages - 1)
		return;
	if (system->inverts && system->factors)
		stage_measure(stage, &x, system->rows, columns, 1);
	stage_download(stage, WIRE_OUT, ROWS_COPY, &x, all_rows(stage), columns);
}

/*
 * One round of Hager's estimate: y solves A y = noise, and z solves A^H z = sign(y). No element of
 * z exceeds the 1-norm of A's inverse, and the largest comes close if A is nearly singular.
 */
static void probe_pass(struct stage *stage, const struct schedule *s, int64_t pass, int64_t at)
{
	struct range column = { 0, 1 };
	struct matrix x = slab_of(stage, ARRAY_SIDES, column);

	if (at == 0)
		stage_map(stage, pass ? ROWS_SIGN : ROWS_NOISE, &x, &x, all_rows(stage), column);
	solve_stage(stage, s, pass ? CLQ_SOLVE_TRANSPOSE | CLQ_SOLVE_CONJ : 0, at, &x, column);
	if (pass && at == s->side_stages - 1) {
		x = matrix_transposed(x);
		stage_measure(stage, &x, 1, all_rows(stage), 1);
	}
}

void solve_lay_out(const struct plan *plan, struct panel *panel)
{
	struct stage stage = { .plan = plan, .panel = panel };

	system_init(&stage.system, plan->op);
	struct schedule s = schedule_of(plan, &stage.system);
	int64_t at = (int64_t)panel->stage;
	int64_t swaps = at - s.factor_slabs * s.factor_stages, sides = swaps - s.factor_slabs;
	int64_t probes = sides - s.side_slabs * s.side_stages;

	stage.block = s.block;
	if (swaps < 0) {
		factor_pass(&stage, &s, at / s.factor_stages, at % s.factor_stages);
	} else if (sides < 0) {
		late_swaps_pass(&stage, &s, swaps);
	} else if (probes < 0) {
		sides_pass(&stage, &s, sides / s.side_stages, sides % s.side_stages);
	} else if (probes < s.probes * s.side_stages) {
		probe_pass(&stage, &s, probes / s.side_stages, probes % s.side_stages);
	} else {
		stage_transfer_whole(&stage, PHASE_DOWNLOAD, SLOT_PIVOTS_OUT, ARRAY_PIVOTS);
		stage_transfer_whole(&stage, PHASE_DOWNLOAD, SLOT_INFO, ARRAY_INFO);
		stage_transfer_whole(&stage, PHASE_DOWNLOAD, SLOT_NORMS, ARRAY_NORMS);
	}
}
