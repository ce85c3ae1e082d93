/* The parameters of a product's kernels. See kernels/args.h. */
#ifndef KERNELS_PRODUCT_ARGS_H
#define KERNELS_PRODUCT_ARGS_H

#ifndef KERNELS_ARGS_H
#include "kernels/args.h"
#endif

/* A panel's k is divided into segments. A chain is one sum's multiply-adds over one segment. */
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
	u32 unused;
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
	u32 unused;
};

/* The rows of A, or the columns of B. */
struct tiled_side {
	u32 lines, tiles;
	u32 padded;    /* the lines that the sums have room for */
	u32 stride[3]; /* from line to line in the operand, the output and the addend */
	u32 depth_stride, conjugate;
	u32 along_k; /* k varies faster in memory than the lines do */
	u32 grain; /* in that direction, so many elements are always whole, adjacent and aligned */
};

/* A group of the tiled kernel adds up at most so many segments itself. */
#define TILED_MOST_WAYS 8

struct tiled_args {
	struct finish_args finish; /* its sweep has only the walk, over the batches */
	struct walk operands;	   /* where a batch of A and of B begins */
	struct tiled_side a, b;
	struct chains chains;
	u32 batches, segments;
	u32 ways_log2; /* 2^this neighbouring teams take the segments of one tile */
	u32 finishes;
	u32 out_grain;			 /* as a side's grain, along a row of the output */
	u32 first_a, first_b, first_out; /* positions, for a kernel that SUBTRACTS */
	u32 unused;
};

#endif
