/* The kernels that factoring and solving add to a product's, and the sizes of their work. */
#ifndef OPS_SOLVE_KERNELS_H
#define OPS_SOLVE_KERNELS_H

#include "kernels/solve/args.h"
#include "ops/product/product.h"

/* Two take the places of kernels that these products do not need. */
#define KERNEL_ROWS KERNEL_OFFSETS
#define KERNEL_FACTOR KERNEL_FINISH
#define KERNEL_SUBSTITUTE (KERNEL_REDO + 1)

/* A wider block's triangle would have more phases than a panel holds. */
#define MOST_BLOCK_COLUMNS 256

/* Fills in the kernels of this operation's own. */
void solve_kernels_choose(uint32_t dtype, const struct device_caps *caps, struct variant *variant);

/* The most rows that stage_substitute takes: LEAF times a power of two. */
int64_t substituted_rows(const struct variant *variant);

/* The columns in a tile of the substitute kernel. */
uint32_t substituted_columns(const struct variant *variant);

/* The factor kernel's STEP_ROWS. */
uint32_t factor_step_rows(const struct variant *variant);

#endif
