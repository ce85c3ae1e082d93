/* Which kernels and tiles a product gets. No choice here changes a rung's results. */
#include "ops/arith.h"
#include "ops/product.h"
#include "wire/tensor.h"

#include <math.h>
#include <stdio.h>

/* A step of a 128 x 128 tile is then about 1 MFLOP. */
#define STEP_TERMS 32

struct gpu_tile {
	uint32_t real_bytes; /* 0 suits both */
	uint32_t tile_m, tile_n, item_m, item_n, deep;
	uint32_t groups_per_unit;
	double speed; /* against the first of its type */
};

static const struct gpu_tile gpu_tiles[] = {
	{ 4, 128, 128, 8, 8, 16, 2, 1 }, { 4, 64, 128, 4, 8, 16, 2, 0.8 },
	{ 8, 128, 64, 8, 4, 8, 2, 1 },	 { 0, 64, 64, 4, 4, 8, 4, 0.6 },
	{ 0, 256, 16, 4, 4, 8, 4, 0.5 }, { 0, 16, 256, 4, 4, 8, 4, 0.5 },
	{ 0, 32, 32, 4, 4, 8, 16, 1 },	 { 0, 16, 16, 4, 4, 8, 16, 1 },
	{ 0, 8, 8, 4, 4, 8, 16, 1 },
};

uint32_t light_tile_elements(const struct variant *variant)
{
	return variant->local_size == 1 ? 8192 : variant->local_size * 16;
}

/* A CPU's strips are narrower than a cache line or two, so it takes many side by side. */
uint32_t pack_strips(const struct variant *variant, uint32_t width)
{
	return variant->local_size == 1 ? 256 / width : 1;
}

/* A GPU turns the tile in local memory, of which this takes about half of the least there is. */
uint32_t pack_deep(const struct variant *variant, uint32_t width)
{
	if (variant->local_size == 1 || variant->tiling.packed_bytes == 2)
		return 64;
	return (uint32_t)power_floor(variant->local_size * 64 / variant->tiling.packed_bytes /
				     width);
}

static uint64_t gpu_local_bytes(const struct gpu_tile *tile, const struct variant *variant)
{
	uint32_t narrow = MIN(tile->tile_m, tile->tile_n);
	uint64_t multiply = UINT64_C(2) * tile->deep * (tile->tile_m + tile->tile_n);
	uint64_t pack = (uint64_t)pack_deep(variant, narrow) * (narrow + 1);

	return MAX(multiply, pack) * variant->tiling.packed_bytes;
}

/* The sums that the busiest compute unit gets, padding included. */
static double tile_cost(uint32_t dtype, const struct product_size *whole,
			const struct device_caps *caps, uint32_t tile_m, uint32_t tile_n)
{
	double parts = dtype_is_complex(dtype) ? 2 : 1;
	double segments = fmax(ceil(whole->k * parts / product_segment(dtype, whole)), 1);
	double tiles = ceil(whole->m / tile_m) * ceil(whole->n * parts / tile_n) * whole->batches *
		       segments;

	return ceil(tiles / caps->compute_units) * tile_m * tile_n;
}

static const struct gpu_tile *gpu_tile_best(uint32_t dtype, const struct product_size *whole,
					    const struct device_caps *caps,
					    const struct variant *variant)
{
	const struct gpu_tile *best = NULL;
	double best_cost = INFINITY;

	for (const struct gpu_tile *t = gpu_tiles; t < gpu_tiles + COUNT_OF(gpu_tiles); t++) {
		double cost = tile_cost(dtype, whole, caps, t->tile_m, t->tile_n) / t->speed;

		if (t->tile_m / t->item_m * (t->tile_n / t->item_n) == variant->local_size &&
		    (!t->real_bytes || t->real_bytes == variant->tiling.packed_bytes) &&
		    gpu_local_bytes(t, variant) <= caps->local_bytes && cost < best_cost) {
			best = t;
			best_cost = cost;
		}
	}
	return best;
}

static bool gpu_choose(uint32_t dtype, const struct product_size *whole,
		       const struct device_caps *caps, struct variant *variant)
{
	struct kernel_spec *spec = &variant->kernels[KERNEL_MULTIPLY];
	struct tiling *tiling = &variant->tiling;
	const struct gpu_tile *tile = gpu_tile_best(dtype, whole, caps, variant);

	if (!tile)
		return false;
	tiling->tile_m = tiling->strip_m = tile->tile_m;
	tiling->tile_n = tiling->strip_n = tile->tile_n;
	tiling->deep = tile->deep;
	spec->source = &multiply_gpu_source;
	kernel_spec_occupy(spec, caps, tile->groups_per_unit);
	kernel_spec_define(spec, "TILE_M", tile->tile_m);
	kernel_spec_define(spec, "TILE_N", tile->tile_n);
	kernel_spec_define(spec, "ITEM_M", tile->item_m);
	kernel_spec_define(spec, "ITEM_N", tile->item_n);
	kernel_spec_define(spec, "DEEP", tile->deep);
	kernel_spec_define(spec, "VECTOR", 16 / tiling->packed_bytes);
	return true;
}

/* 6 x 2 vectors of sums fill 16 registers; 512-bit vectors come with 32, and take 6 x 4. */
static void cpu_choose(const struct device_caps *caps, struct variant *variant)
{
	struct kernel_spec *spec = &variant->kernels[KERNEL_MULTIPLY];
	struct tiling *tiling = &variant->tiling;
	uint32_t floats = caps->vector_floats >= 16 ? 16 : caps->vector_floats >= 8 ? 8 : 4;
	uint32_t vector = floats * 4 / tiling->packed_bytes;

	tiling->strip_m = 6;
	tiling->strip_n = vector * (floats == 16 ? 4 : 2);
	tiling->tile_m = 768 / tiling->packed_bytes;
	tiling->tile_n = 256;
	spec->source = &multiply_cpu_source;
	kernel_spec_define(spec, "ITEM_M", tiling->strip_m);
	kernel_spec_define(spec, "ITEM_N", tiling->strip_n);
	kernel_spec_define(spec, "DEEP", 256);
	kernel_spec_define(spec, "VECTOR", vector);
}

static const struct matrix_tile {
	uint32_t dtype;
	const struct kernel_source *source;
	struct tiling tiling;
	double speed; /* as in gpu_tiles */
} matrix_tiles[] = {
	{ CLQ_F16, &multiply_f16_source, { 128, 256, 128, 256, 64, 64, 2, false }, 12 },
	{ CLQ_F32, &multiply_f32_source, { 256, 128, 256, 128, 32, 32, 4, false }, 1.1 },
	{ CLQ_F64, &multiply_f64_source, { 128, 128, 128, 128, 16, 32, 8, false }, 2.5 },
};

static bool matrix_choose(uint32_t dtype, const struct product_size *whole,
			  const struct device_caps *caps, struct variant *variant)
{
	struct kernel_spec *spec = &variant->kernels[KERNEL_MULTIPLY];
	const struct matrix_tile *tile = matrix_tiles;

	while (tile->dtype != dtype_real(dtype))
		tile++;
	if (caps->nvidia_capability != 90 || variant->local_size != 256)
		return false;
	const struct gpu_tile *portable = gpu_tile_best(dtype, whole, caps, variant);

	if (portable &&
	    tile_cost(dtype, whole, caps, portable->tile_m, portable->tile_n) / portable->speed <
		    tile_cost(dtype, whole, caps, tile->tiling.tile_m, tile->tiling.tile_n) /
			    tile->speed)
		return false;
	variant->tiling = tile->tiling;
	spec->source = tile->source;
	spec->sm_90a = true;
	kernel_spec_occupy(spec, caps, 1);
	kernel_spec_define(spec, "TILE_M", tile->tiling.tile_m);
	kernel_spec_define(spec, "TILE_N", tile->tiling.tile_n);
	kernel_spec_define(spec, "DEEP", tile->tiling.deep);
	kernel_spec_define(spec, "PACKED_BYTES", tile->tiling.packed_bytes);
	kernel_spec_define(spec, "STAGES", 4);
	return true;
}

static void pack_choose(uint32_t dtype, const struct device_caps *caps, struct variant *variant,
			enum product_kernel kernel, uint32_t width)
{
	struct kernel_spec *spec = &variant->kernels[kernel];

	kernel_spec_init(spec, &pack_source, caps, dtype, variant->local_size);
	kernel_spec_define(spec, "WIDTH", width);
	kernel_spec_define(spec, "STRIPS", pack_strips(variant, width));
	kernel_spec_define(spec, "MATRIX", variant->rung == RUNG_MATRIX);
	kernel_spec_define(spec, "DEEP", pack_deep(variant, width));
}

/* Whether tiles would be mostly padding or, on a large GPU, not worth the launches that pack. */
static bool is_thin(const struct product_size *size, const struct device_caps *caps)
{
	return fmin(size->m, size->n) <= 2 || size->m * size->n <= 128 ||
	       (!caps->is_cpu && caps->compute_units >= 16 && size->k <= 128 &&
		size->batches * size->m * size->n * size->k <= 4096.0 * caps->compute_units);
}

bool product_choose(uint32_t dtype, const struct product_size *whole, bool gathered,
		    const struct device_caps *caps, struct variant *variant)
{
	struct kernel_spec *multiply = &variant->kernels[KERNEL_MULTIPLY];
	struct tiling *tiling = &variant->tiling;
	bool thin = is_thin(whole, caps);

	if (variant->rung == RUNG_MATRIX && (thin || gathered))
		return false;
	*tiling = (struct tiling){ 1, 1, 1, 1, 1, STEP_TERMS, real_bytes(dtype), false };
	tiling->direct = thin || variant->rung == RUNG_PLAIN;
	/* The tiled kernels see only reals, so one build serves f16, f32 and c64. */
	kernel_spec_init(multiply, &direct_source, caps,
			 tiling->direct		  ? dtype
			 : dtype_needs_f64(dtype) ? CLQ_F64
						  : CLQ_F32,
			 variant->local_size);
	if (!tiling->direct && variant->rung == RUNG_CPU)
		cpu_choose(caps, variant);
	else if (!tiling->direct && !(variant->rung == RUNG_GPU ? gpu_choose : matrix_choose)(
					    dtype, whole, caps, variant))
		return false;
	kernel_spec_define(multiply, "STEP", tiling->step);
	kernel_spec_define(multiply, "GATHER", gathered);
	kernel_spec_init(&variant->kernels[KERNEL_FINISH], &finish_source, caps, dtype,
			 variant->local_size);
	if (tiling->direct) {
		snprintf(variant->name, sizeof(variant->name), "direct");
		return true;
	}
	snprintf(variant->name, sizeof(variant->name), "%ux%u", tiling->tile_m, tiling->tile_n);
	pack_choose(dtype, caps, variant, KERNEL_PACK_A, tiling->strip_m);
	if (!gathered)
		pack_choose(dtype, caps, variant, KERNEL_PACK_B, tiling->strip_n);
	return true;
}
