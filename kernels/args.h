/*
 * The kernels' parameters, compiled both as C and as OpenCL C. No device array has more than
 * 2^31 scalars, so 32 bits index them all. Structs with 64-bit fields put those first.
 */
#ifndef KERNELS_ARGS_H
#define KERNELS_ARGS_H

#ifdef __OPENCL_C_VERSION__
typedef uint u32;
typedef long i64;
#else
#include <stdint.h>
typedef uint32_t u32;
typedef int64_t i64;
#endif

#define WALK_AXES 8

/* Turns an index into offsets in up to three arrays. Axis 0 varies fastest. */
struct walk {
	u32 rank;
	u32 shape[WALK_AXES];
	u32 stride[3][WALK_AXES];
};

/* Rows of elements, cut into tiles. A group's items stand in rows of 2^lanes_log2. */
struct sweep {
	struct walk row;
	u32 rows, columns;
	u32 stride[3]; /* from one column to the next */
	u32 tile_rows, tile_columns, tiles_across;
	u32 lanes_log2;
};

/* How a panel's inner dimension divides into segments, each one chain of multiply-adds. */
struct chains {
	u32 depth;   /* real terms in the panel */
	u32 segment; /* real terms in a segment */
	u32 slab;    /* scalars from one segment's sums to the next's */
	u32 resume;  /* an earlier panel began this segment */
};

enum pack_mode {
	PACK_LEFT,
	PACK_RIGHT
};

struct pack_args {
	struct walk batch;
	u32 lines, depth;	       /* in scalars, as are the padded ones */
	u32 line_stride, depth_stride; /* in elements */
	u32 strips, padded_depth, tiles_deep;
	u32 first; /* the source's first element */
	u32 mode;  /* enum pack_mode */
	u32 conjugate;
};

struct multiply_args {
	struct walk batch;  /* offsets in A and B */
	struct walk column; /* of a gathered B: where a column starts */
	struct chains chains;
	u32 batches;
	u32 m, n; /* padded */
	u32 padded_depth;
	u32 tiles_m, tiles_n;
	u32 tile_m, tile_n; /* only the CPU rung varies these from job to job */
	u32 columns;	    /* of a gathered B, without padding */
};

#define FINISH_STEP_SEGMENTS 32

struct finish_args {
	i64 alpha[2], beta[2]; /* the bits of a real each */
	struct sweep sweep;    /* offsets in the sums, the output and the addend */
	u32 segments, slab;
	u32 first, last; /* of the panels that add to these outputs */
	u32 scale, add, relu;
};

struct direct_args {
	struct finish_args finish; /* with the same rows and columns */
	struct sweep sweep;	   /* offsets in the sums, A and B; rows count every segment's */
	struct chains chains;
	u32 segment_rows;
	u32 first_a;
	u32 depth_stride_a, depth_stride_b;
	u32 conjugate_a, conjugate_b;
	u32 finishes;
};

/* The rows of A, or the columns of B. */
struct narrow_side {
	u32 lines, tiles;
	u32 stride[3]; /* from line to line in the operand, the output and the addend */
	u32 depth_stride, conjugate;
};

struct narrow_args {
	struct finish_args finish; /* its sweep has only the walk, over the batches */
	struct walk operands;	   /* where a batch of A and of B begins */
	struct narrow_side a, b;
	struct chains chains;
	u32 batches;
	u32 finishes;
	u32 unused;
};

struct pad_axis {
	/* Padded index p reads coordinate origin + p / period * jump + p % period * step. */
	i64 origin, jump, step;
	i64 size;  /* of the whole image */
	i64 start; /* the first coordinate on the device */
	u32 length, period;
	u32 stride;
	u32 unused;
};

struct pad_args {
	struct pad_axis x, y, z;
	struct sweep sweep; /* its walk takes a plane's number to the source */
	u32 boundary;	    /* enum clq_boundary */
	u32 unused;
};

struct offsets_args {
	struct walk tap;
	u32 first, count;
};

/* The families of reductions that share a state. */
#define FAMILY_SUM 0
#define FAMILY_MOMENTS 1
#define FAMILY_PRODUCT 2
#define FAMILY_EXTREME 3
#define FAMILY_NORM 4
#define FAMILY_LOGSUMEXP 5

/* Reals in a family's state. */
#define FAMILY_FIELDS(family, is_complex)                                                          \
	((family) == FAMILY_SUM	      ? 2 + 2 * (is_complex)                                       \
	 : (family) == FAMILY_MOMENTS ? 5 + 2 * (is_complex)                                       \
	 : (family) == FAMILY_PRODUCT ? 2 + (is_complex)                                           \
	 : (family) == FAMILY_EXTREME ? 3 + (is_complex)                                           \
	 : (family) == FAMILY_NORM    ? 6                                                          \
				      : 3 + 2 * (is_complex))

/* What happens to each element before, and to the state after. */
enum reduce_map {
	MAP_NONE,
	MAP_ABS,
	MAP_SQUARE,
	MAP_NEGATE
};
enum reduce_end {
	END_VALUE,
	END_REAL,
	END_ROOT,
	END_NEGATE,
	END_INDEX
};

/* The input is [outer][length][inner]. States go to [field][outer][blocks][inner]. */
struct partial_args {
	u32 length, inner;
	u32 block, blocks;
	u32 spans;  /* units of work across inner */
	u32 units;  /* in all */
	u32 rounds; /* units that an item, or a team of them, takes in turn */
	u32 states; /* per field */
	u32 map;    /* enum reduce_map */
};

#define FOLD_STEP_STATES 64

struct fold_args {
	i64 divisor;	       /* the bits of a real */
	i64 first_index;       /* of the panel's first element among the reduced ones */
	i64 weight[WALK_AXES]; /* what a move along each of part's axes adds to that index */
	i64 element_weight;    /* and a move inside a block; 0 if the states hold whole indices */
	struct walk output;    /* where an output's states begin */
	struct walk part;      /* and each of them from there */
	u32 outputs, parts;
	u32 states; /* per field */
	u32 lanes, first_lane;
	u32 per_item;
	u32 first, last; /* the lanes hold nothing yet; the result is due */
	u32 end;	 /* enum reduce_end */
	u32 unused;
};

#endif
