#include "ops/solve/kernels.h"

#include "common/base/arith.h"
#include "common/shapes/tensor.h"
#include "ops/product/emulation.h"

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

/* An item of the factor kernel has the loads of so many columns under way at once. */
#define COLUMNS_AHEAD 4

uint32_t factor_step_rows(const struct variant *variant)
{
	return variant->local_size == 1 ? lone_item_work(variant, 1024) : 8 * variant->local_size;
}

uint32_t substituted_columns(const struct variant *variant)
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
