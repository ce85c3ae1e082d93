#include "ops/product/product.h"

#include "common/base/arith.h"
#include "common/shapes/tensor.h"
#include "ops/plan.h"
#include "ops/product/emulation.h"
#include "ops/walk.h"

#include <math.h>
#include <string.h>

#define ENOUGH_TILES 128
#define MANY_TILES 256

static double padded(double x, uint32_t multiple)
{
	return ceil(x / multiple) * multiple;
}

void product_measure(const struct plan *plan, const struct product_size *whole,
		     const struct product_size *panel, double bytes[PLAN_ARRAYS])
{
	const struct tiling *tiling = tiling_of(plan->variant);
	uint32_t dtype = op_dtype(plan->op), parts = dtype_parts(dtype);
	uint32_t segment = planned_segment(plan, whole);
	double m = padded(panel->m, tiling->strip_m), n = padded(panel->n * parts, tiling->strip_n);
	double k = padded(panel->k * parts, tiling->deep), segments = ceil(k / segment);
	double slab = panel->batches * m * n * real_bytes(dtype);

	if (tiling->method == PRODUCT_PACKED) {
		bytes[ARRAY_PACKED_A] = panel->batches_a * m * k * tiling->packed_bytes;
		bytes[ARRAY_PACKED_B] = panel->batches_b * n * k * tiling->packed_bytes;
	}
	if (tiling->method == PRODUCT_RESIDUES)
		residues_measure(plan, panel, segment, bytes);
	bytes[ARRAY_SUMS] = slab * segments;
	if (segments > FINISH_STEP_SEGMENTS || whole->k * parts > fmax(k, segment))
		bytes[ARRAY_TOTALS] = 2 * slab;
}

/* A panel's sizes in real scalars. */
struct geometry {
	uint32_t parts;
	uint32_t columns; /* n without padding */
	uint32_t m, n, padded_depth;
	uint32_t batches, segments;
	struct chains chains;
	bool multiply_finishes;
};

static struct geometry geometry_of(const struct plan *plan, const struct product *product)
{
	const struct tiling *tiling = tiling_of(plan->variant);
	struct geometry g = { .parts = dtype_parts(op_dtype(plan->op)), .batches = 1 };

	g.columns = g.parts;
	for (uint32_t i = 0; i < product->column_rank; i++)
		g.columns *= product->column[i].count;
	for (uint32_t i = 0; i < product->batch_rank; i++)
		g.batches *= product->batch[i].count;
	g.m = (uint32_t)round_up(product->m.count, tiling->strip_m);
	g.n = (uint32_t)round_up(g.columns, tiling->strip_n);
	g.chains = (struct chains){ .depth = product->k.count * g.parts,
				    .segment = product->segment,
				    .slab = g.batches * g.m * g.n,
				    .resume = product->k_start * g.parts % product->segment != 0 };
	g.padded_depth = (uint32_t)round_up(g.chains.depth, tiling->deep);
	g.segments = (uint32_t)divide_up(g.chains.depth, product->segment);
	return g;
}

static void pack_phase(const struct plan *plan, const struct product *product, bool right,
		       struct panel *panel)
{
	const struct tiling *tiling = tiling_of(plan->variant);
	struct geometry g = geometry_of(plan, product);
	uint32_t width = right ? tiling->strip_n : tiling->strip_m;
	const uint8_t arrays[KERNEL_ARRAYS] = { right ? ARRAY_B : ARRAY_A,
						right ? ARRAY_PACKED_B : ARRAY_PACKED_A };
	struct phase *phase = panel_kernel(panel, right ? KERNEL_PACK_B : KERNEL_PACK_A, arrays);
	struct pack_args *args = phase_args(phase);

	for (uint32_t i = 0; i < product->batch_rank; i++) {
		uint32_t stride = right ? product->batch[i].b : product->batch[i].a;

		walk_add(&args->batch, stride ? product->batch[i].count : 1, stride, 0, 0);
	}
	args->lines = right ? g.columns : product->m.count;
	args->depth = g.chains.depth;
	args->line_stride = right ? product->column[0].b : product->m.a;
	args->depth_stride = right ? product->k.b : product->k.a;
	args->strips = (right ? g.n : g.m) / width;
	args->padded_depth = g.padded_depth;
	args->tiles_deep = (uint32_t)divide_up(g.padded_depth, pack_deep(plan->variant, width));
	args->first = right ? 0 : product->first_a;
	args->mode = right ? PACK_RIGHT : PACK_LEFT;
	args->conjugate = right ? product->conjugate_b : product->conjugate_a;
	phase->tiles = (uint64_t)walk_count(&args->batch) * args->tiles_deep *
		       (uint64_t)divide_up(args->strips, pack_strips(plan->variant, width));
}

void product_pack(const struct plan *plan, const struct product *product, struct panel *panel)
{
	if (tiling_of(plan->variant)->method != PRODUCT_PACKED || product->by_residues ||
	    product->k.count == 0)
		return;
	pack_phase(plan, product, false, panel);
	if (!product->gathered)
		pack_phase(plan, product, true, panel);
}

struct walk packed_batches_walk(const struct product *product, uint32_t a, uint32_t b)
{
	struct walk walk = { 0 };

	for (uint32_t i = 0; i < product->batch_rank; i++) {
		const struct product_axis *axis = &product->batch[i];

		walk_add(&walk, axis->count, axis->a ? a : 0,
			 product->gathered || !axis->b ? axis->b : b, 0);
		a *= axis->a ? axis->count : 1;
		b *= axis->b ? axis->count : 1;
	}
	return walk;
}

static uint32_t tile_length(uint32_t length, uint32_t tile, uint32_t strip)
{
	return (uint32_t)even_part(length / strip, tile / strip) * strip;
}

static void packed_fill(const struct plan *plan, const struct product *product,
			const struct geometry *g, struct phase *phase)
{
	const struct tiling *tiling = tiling_of(plan->variant);
	struct multiply_args *args = phase_args(phase);

	args->batch = packed_batches_walk(product, g->m * g->padded_depth, g->n * g->padded_depth);
	for (uint32_t i = 0; i < product->column_rank && product->gathered; i++)
		walk_add(&args->column, product->column[i].count, product->column[i].b, 0, 0);
	args->chains = g->chains;
	args->batches = g->batches;
	args->m = g->m;
	args->n = g->n;
	args->padded_depth = g->padded_depth;
	args->tile_m = tile_length(g->m, tiling->tile_m, tiling->strip_m);
	args->tile_n = tile_length(g->n, tiling->tile_n, tiling->strip_n);
	args->tiles_m = (uint32_t)divide_up(g->m, args->tile_m);
	args->tiles_n = (uint32_t)divide_up(g->n, args->tile_n);
	args->columns = g->columns;
	phase->tiles = (uint64_t)args->tiles_m * args->tiles_n * g->batches * g->segments;
}

/* Walks the sums along with the operands or, for finish, with the output and the addend. */
static struct walk sums_walk(const struct product *product, const struct geometry *g, bool operands)
{
	uint32_t rank = product->column_rank + 1 + product->batch_rank, stride = 1;
	struct walk walk = { 0 };

	for (uint32_t i = 0; i < rank; i++) {
		const struct product_axis *axis =
			i < product->column_rank    ? &product->column[i]
			: i == product->column_rank ? &product->m
						    : &product->batch[i - product->column_rank - 1];

		if (axis == &product->m)
			stride = g->n / g->parts;
		walk_add(&walk, axis->count, stride, operands ? axis->a : axis->out,
			 operands ? axis->b : axis->addend);
		stride *= axis == &product->m ? g->m : axis->count;
	}
	return walk;
}

static void direct_fill(const struct plan *plan, const struct product *product,
			const struct geometry *g, struct phase *phase)
{
	struct direct_args *args = phase_args(phase);
	uint32_t elements = light_tile_elements(plan->variant);
	struct walk operands = sums_walk(product, g, true), outputs = sums_walk(product, g, false);
	uint32_t columns = MIN(walk_run(&operands), walk_run(&outputs));

	args->finish = product->finish;
	args->finishes = g->multiply_finishes;
	sweep_init(&args->finish.sweep, &outputs, columns);
	sweep_init(&args->sweep, &operands, columns);
	args->chains = g->chains;
	args->segment_rows = args->sweep.rows;
	args->sweep.rows *= g->segments;
	args->first_a = product->first_a;
	args->depth_stride_a = product->k.a;
	args->depth_stride_b = product->k.b;
	args->conjugate_a = product->conjugate_a;
	args->conjugate_b = product->conjugate_b;
	/* Each step of a long chain reads 32 terms for every sum, so a tile gets fewer sums. */
	if (g->chains.depth > tiling_of(plan->variant)->step)
		elements = plan->variant->local_size == 1 ? 256 : elements / 4;
	/* A multiply-add in software takes some hundred instructions. */
	if (tiling_of(plan->variant)->in_software)
		elements = MIN(elements, plan->variant->local_size * COLUMNS_PER_ITEM);
	/* Even a few sums are spread over many tiles, to use every compute unit's cache. */
	elements = MIN(elements, MAX(args->sweep.rows * args->sweep.columns / ENOUGH_TILES, 32));
	phase->tiles =
		sweep_tile(&args->sweep, plan->variant->local_size, elements, COLUMNS_PER_ITEM);
}

/* The largest power of two, up to 8, that divides x. */
static uint32_t grain_of(uint32_t x)
{
	return UINT32_C(1) << __builtin_ctz(x | 8);
}

/* The grain of a matrix along one axis, whose count and stride are given first. */
static uint32_t matrix_grain(uint32_t count, uint32_t stride, uint32_t other_count,
			     uint32_t other_stride, uint32_t batch_strides)
{
	return stride == 1 ? grain_of(count | (other_count > 1 ? other_stride : 0) | batch_strides)
			   : 1;
}

/* batch_strides has the bits of all the operand's strides from batch to batch. */
static struct tiled_side tiled_side_of(const struct tiling *tiling, const struct product *product,
				       bool right, uint32_t batch_strides)
{
	const struct product_axis *lines = right ? product->column : &product->m, *k = &product->k;
	uint32_t width = right ? tiling->tile_n : tiling->tile_m;
	struct tiled_side side = {
		.lines = lines->count,
		.tiles = (uint32_t)divide_up(lines->count, width),
		.stride = { right ? lines->b : lines->a, lines->out, lines->addend },
		.depth_stride = right ? k->b : k->a,
		.conjugate = right ? product->conjugate_b : product->conjugate_a,
	};

	side.along_k = tiling->fixed_layout ? (right ? tiling->along_k_b : tiling->along_k_a)
					    : lies_along_k(side.lines, side.stride[0], k->count,
							   side.depth_stride) ||
						      width < 4;
	side.grain = side.along_k ? matrix_grain(k->count, side.depth_stride, side.lines,
						 side.stride[0], batch_strides)
				  : matrix_grain(side.lines, side.stride[0], k->count,
						 side.depth_stride, batch_strides);
	return side;
}

static void tiled_fill(const struct plan *plan, const struct product *product,
		       const struct geometry *g, struct phase *phase)
{
	const struct tiling *tiling = tiling_of(plan->variant);
	struct tiled_args *args = phase_args(phase);
	struct product_axis strides = { 0 };

	args->finish = product->finish;
	for (const struct product_axis *axis = product->batch;
	     axis < product->batch + product->batch_rank; axis++) {
		if (axis->count == 1)
			continue;
		walk_add(&args->operands, axis->count, axis->a, axis->b, 0);
		walk_add(&args->finish.sweep.row, axis->count, 0, axis->out, axis->addend);
		strides.a |= axis->a;
		strides.b |= axis->b;
		strides.out |= axis->out;
	}
	args->a = tiled_side_of(tiling, product, false, strides.a);
	args->b = tiled_side_of(tiling, product, true, strides.b);
	args->a.padded = g->m;
	args->b.padded = g->n / g->parts;
	args->out_grain = matrix_grain(args->b.lines, product->column->out, args->a.lines,
				       product->m.out, strides.out);
	args->chains = g->chains;
	args->batches = g->batches;
	args->segments = g->segments;
	args->finishes = g->multiply_finishes;
	args->ways_log2 = g->multiply_finishes ? bit_length(g->segments - 1) : 0;
	phase->tiles = (uint64_t)divide_up(
		(int64_t)args->a.tiles * args->b.tiles * g->batches *
			(g->multiply_finishes ? 1u << args->ways_log2 : g->segments),
		tiling->teams);
}

static void multiply_phase(const struct plan *plan, const struct product *product,
			   const struct geometry *g, struct panel *panel)
{
	const struct tiling *tiling = tiling_of(plan->variant);
	bool packed = tiling->method == PRODUCT_PACKED;
	const uint8_t arrays[KERNEL_ARRAYS] = {
		packed ? ARRAY_PACKED_A : ARRAY_A,
		packed || product->gathered ? ARRAY_PACKED_B : ARRAY_B,
		ARRAY_OFFSETS,
		ARRAY_SUMS,
		ARRAY_ADDEND,
		ARRAY_OUT,
	};
	struct phase *phase = panel_kernel(panel, KERNEL_MULTIPLY, arrays);

	if (packed)
		packed_fill(plan, product, g, phase);
	else if (tiling->method != PRODUCT_DIRECT)
		tiled_fill(plan, product, g, phase);
	else
		direct_fill(plan, product, g, phase);
	phase->steps = (uint32_t)divide_up(MIN(g->padded_depth, product->segment), tiling->step);
	if (g->segments == 1 || g->multiply_finishes || g->chains.depth % product->segment == 0)
		return;
	phase->light_tiles = (uint64_t)divide_up((int64_t)phase->tiles, g->segments);
	if (tiling->method == PRODUCT_DIRECT || tiling->teams > 1 ||
	    phase->light_tiles < MANY_TILES)
		return;
	/* A short last segment of many tiles gets its own phase, so its slices are sized apart. */
	struct phase *last = panel_kernel(panel, KERNEL_MULTIPLY, arrays);

	last->args = phase->args;
	last->tiles = phase->light_tiles;
	last->steps = (uint32_t)divide_up(g->padded_depth - (g->segments - 1) * product->segment,
					  tiling->step);
	last->first_tile = phase->tiles -= last->tiles;
	phase->light_tiles = 0;
}

static void finish_phase(const struct plan *plan, const struct product *product,
			 const struct geometry *g, uint8_t target, struct panel *panel)
{
	const uint8_t arrays[KERNEL_ARRAYS] = { ARRAY_SUMS, ARRAY_TOTALS, ARRAY_ADDEND, target };
	struct phase *phase = panel_kernel(panel, KERNEL_FINISH, arrays);
	struct finish_args *args = phase_args(phase);
	uint32_t local_size = plan->variant->local_size;
	uint32_t per_step = MIN(MAX(g->segments, 1), FINISH_STEP_SEGMENTS);
	struct walk outputs = sums_walk(product, g, false);

	*args = product->finish;
	sweep_init(&args->sweep, &outputs, walk_run(&outputs));
	args->segments = g->segments;
	args->slab = g->chains.slab;
	args->first = product->k_start * g->parts < product->segment;
	args->last = product->last;
	phase->tiles = sweep_tile(&args->sweep, local_size,
				  MAX(light_tile_elements(plan->variant) / per_step, local_size),
				  g->segments > 1 ? 1 : COLUMNS_PER_ITEM);
	phase->steps = (uint32_t)divide_up(MAX(g->segments, 1), FINISH_STEP_SEGMENTS);
}

void product_multiply(const struct plan *plan, const struct product *product, struct panel *panel)
{
	const struct tiling *tiling = tiling_of(plan->variant);
	struct geometry g = geometry_of(plan, product);
	int64_t end = (product->k_start + product->k.count) * g.parts;

	g.multiply_finishes =
		tiling->method != PRODUCT_PACKED && !product->by_residues && product->last &&
		g.segments &&
		end <= (int64_t)product->segment *
				(product->k_start ? 1 : MIN(tiling->teams, TILED_MOST_WAYS));
	if (product->by_residues)
		residues_multiply(plan, product, g.m, g.n / g.parts, panel);
	else if (g.segments)
		multiply_phase(plan, product, &g, panel);
	if (!g.multiply_finishes && (product->last || end % product->segment == 0))
		finish_phase(plan, product, &g, ARRAY_OUT, panel);
}

void product_subtract(const struct plan *plan, const struct product *product,
		      struct product_place a, struct product_place b, struct product_place out,
		      struct panel *panel)
{
	struct geometry g = geometry_of(plan, product);

	g.multiply_finishes = true;
	multiply_phase(plan, product, &g, panel);
	struct phase *phase = &panel->phases[panel->phase_count - 1];
	struct tiled_args *args = phase_args(phase);
	const uint8_t arrays[] = { a.array,    b.array,	     ARRAY_OFFSETS,
				   ARRAY_SUMS, ARRAY_ADDEND, out.array };

	memcpy(phase->arrays, arrays, sizeof(arrays));
	args->a.grain = grain_of(args->a.grain | a.first);
	args->b.grain = grain_of(args->b.grain | b.first);
	args->first_a = POSITION(a.first);
	args->first_b = POSITION(b.first);
	args->first_out = POSITION(out.first);
}

void product_finish(const struct plan *plan, const struct product *product, uint8_t target,
		    struct panel *panel)
{
	struct geometry g = geometry_of(plan, product);

	finish_phase(plan, product, &g, target, panel);
}
