/*
 * The matrix product that both GEMM and convolution come down to: pack, multiply, finish.
 * In a gathered product B is not packed, but read from a padded image through a table of offsets.
 */
#ifndef OPS_PRODUCT_PRODUCT_H
#define OPS_PRODUCT_PRODUCT_H

#include "kernels/product/args.h"
#include "ops/op.h"

#include <stdlib.h>

#define PRODUCT_BATCH_AXES (CLQ_MAX_RANK - 2)
#define PRODUCT_COLUMN_AXES (1 + CLQ_MAX_CONV_AXES)

/* With this many terms in a step, a step of a 128 x 128 tile is about 1 MFLOP. */
#define STEP_TERMS 32

/* Changing these changes results. The longest also limits the terms in the bound on the error. */
#define SHORTEST_SEGMENT 256
#define LONGEST_SEGMENT 16384

/* For KERNEL_SOURCE: a file, and those that precede a kernel for packed or unpacked operands. */
#define PRODUCT_FILE(file) KERNEL_FILE("product/" file)
#define CHAIN_FILES PRODUCT_FILE("args.h") PRODUCT_FILE("chains.cl")
#define UNPACKED_FILES CHAIN_FILES PRODUCT_FILE("output.cl") PRODUCT_FILE("element.cl")

enum product_array {
	ARRAY_A,
	ARRAY_B,
	ARRAY_ADDEND,
	ARRAY_OUT,
	ARRAY_PACKED_A,
	ARRAY_PACKED_B, /* or the padded image */
	ARRAY_OFFSETS,
	ARRAY_SUMS,
	ARRAY_TOTALS,
	/* The rest serve a product by residues. */
	ARRAY_SUMMARIES,
	ARRAY_LINES_A,
	ARRAY_LINES_B,
	ARRAY_PLANES_A,
	ARRAY_PLANES_B,
	ARRAY_MAGNITUDES,
	ARRAY_RESIDUES,
	ARRAY_REDONE,
	ARRAY_FINDINGS,
	PRODUCT_ARRAYS
};

enum product_kernel {
	KERNEL_PACK_A,
	KERNEL_PACK_B, /* or pad */
	KERNEL_OFFSETS,
	KERNEL_MULTIPLY,
	KERNEL_FINISH,
	/* The rest serve a product by residues. */
	KERNEL_SURVEY,
	KERNEL_SPLIT,
	KERNEL_PLANES,
	KERNEL_COMBINE,
	KERNEL_REDO,
};

enum product_method {
	PRODUCT_PACKED,
	PRODUCT_TILED,
	PRODUCT_THIN,
	PRODUCT_DIRECT,
	PRODUCT_RESIDUES
};

/* How the planes of a product by residues are tiled. All are 0 if it has none. */
struct plane_tiling {
	uint32_t tile_m, tile_n, step;
	uint32_t cell_terms; /* 2 on the matrix units, else 1; the step counts cells */
};

/* How a product is tiled. Lengths count real scalars, but unpacked tiles count elements. */
struct tiling {
	uint32_t tile_m, tile_n;
	uint32_t strip_m, strip_n; /* of the packed operands; m and n are padded to these */
	uint32_t deep;		   /* k is padded to this */
	uint32_t step;
	uint32_t packed_bytes; /* per scalar */
	enum product_method method;
	uint32_t teams;	   /* in a group of the tiled kernel */
	bool fixed_layout; /* that kernel was built for operands that lie as the next two say */
	bool along_k_a, along_k_b;
	bool in_software; /* the direct kernel's multiply-adds are */
	bool subtracts;	  /* the tiled kernel was built for product_subtract */
	struct plane_tiling planes;
};

_Static_assert(sizeof(struct tiling) <= VARIANT_CHOICE_BYTES, "a variant holds a tiling");

static inline struct tiling *tiling_of(const struct variant *variant)
{
	return (void *)variant->choice;
}

/* Lengths in elements. They are doubles because a panel that is only being measured may be huge. */
struct product_size {
	double batches, m, n, k;
	double batches_a, batches_b; /* fewer, where they broadcast */
	bool gathered, self_test;
	bool along_k_a, along_k_b; /* in memory, k varies faster than m does, or n */
};

/*
 * These return the real terms in each segment that k is summed in, which fixes the order of
 * additions: for most kernels, for the tiled one, and for the one that a plan has.
 */
uint32_t product_segment(uint32_t dtype, const struct product_size *whole);
uint32_t tiled_segment(uint32_t dtype, const struct product_size *whole);
uint32_t planned_segment(const struct plan *plan, const struct product_size *whole);

/* A self-test's k must exceed this, so that it takes two steps, and two segments if it can. */
uint32_t product_self_test_depth(const struct variant *variant);

/* Picks the tiling and the kernels. A gathered product's caller adds pad and offsets. */
bool product_choose(uint32_t dtype, const struct product_size *whole,
		    const struct device_caps *caps, struct variant *variant);

/* Sets the sizes of the packed operands, the sums and the totals. */
void product_measure(const struct plan *plan, const struct product_size *whole,
		     const struct product_size *panel, double bytes[PLAN_ARRAYS]);

/* Whether k varies faster in an operand's memory than its rows, for A, or its columns, for B. */
static inline bool lies_along_k(int64_t lines, int64_t line_stride, int64_t depth,
				int64_t depth_stride)
{
	return lines == 1 || (depth > 1 && llabs(depth_stride) < llabs(line_stride));
}

/* An axis of a panel, with its strides in elements of the device's arrays. */
struct product_axis {
	uint32_t count;
	uint32_t a, b, addend, out;
};

struct product {
	struct product_axis batch[PRODUCT_BATCH_AXES]; /* these lists begin with the fastest */
	struct product_axis column[PRODUCT_COLUMN_AXES];
	uint32_t batch_rank, column_rank;
	struct product_axis m, k;
	int64_t k_start;  /* on a segment's boundary, unless k ends in the same segment */
	bool last;	  /* this is the last part of k for these outputs */
	uint32_t first_a; /* where that k begins in A's array */
	uint32_t segment;
	int64_t whole_k; /* of all panels */
	bool by_residues, gathered, conjugate_a, conjugate_b;
	struct finish_args finish; /* alpha, beta, scale, add and relu */
};

/*
 * Walks the batches of packed operands, whose matrices take a and b. Each holds its own batches
 * once, whatever it is broadcast over.
 */
struct walk packed_batches_walk(const struct product *product, uint32_t a, uint32_t b);

void product_pack(const struct plan *plan, const struct product *product, struct panel *panel);

/* Multiplies, and finishes the segments that this completes. */
void product_multiply(const struct plan *plan, const struct product *product, struct panel *panel);

/* Makes the variant's kernel one for product_subtract, if it is the tiled kernel. */
void product_subtract_choose(struct variant *variant);

/* Where a matrix's first element is. */
struct product_place {
	uint8_t array;
	uint32_t first;
};

/*
 * Subtracts a product of one segment from a matrix, in one phase. That matrix's rows, and its part
 * of each, begin at multiples of SUBTRACTED_RUN elements.
 */
#define SUBTRACTED_RUN 4
void product_subtract(const struct plan *plan, const struct product *product,
		      struct product_place a, struct product_place b, struct product_place out,
		      struct panel *panel);

/* For a caller whose own kernel writes the sums: these add the finish kernel, and its phase. */
void product_finish_choose(uint32_t dtype, const struct device_caps *caps, struct variant *variant);
void product_finish(const struct plan *plan, const struct product *product, uint8_t target,
		    struct panel *panel);

/* Returns the elements in a tile of a kernel that does little with each, such as finish. */
uint32_t light_tile_elements(const struct variant *variant);

/* These give the size of a pack kernel's tile: its strips of that width, and its values of k. */
uint32_t pack_strips(const struct variant *variant, uint32_t width);
uint32_t pack_deep(const struct variant *variant, uint32_t width);

#endif
