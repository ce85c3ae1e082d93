/*
 * The parameters that all operations share, compiled both as C and as OpenCL C. No device array has
 * more than 2^31 scalars, so 32 bits index them all.
 *
 * An argument struct has no hidden padding, as i386 aligns 64-bit fields differently from a device.
 * It has no array of arrays, which rusticl 22 takes for a smaller one. A kernel never indexes it
 * with a variable, which crashes llvmpipe.
 */
#ifndef KERNELS_ARGS_H
#define KERNELS_ARGS_H

#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)
typedef uint u32;
#if NO_INT64
typedef uint2 i64;
#else
typedef long i64;
#endif
#else
#include <stdint.h>
typedef uint32_t u32;
typedef int64_t i64;
#endif

/*
 * A position is sent as its complement, and POSITION reads it. The slicer classes phases by the
 * magnitudes of their parameters, and where a phase works says nothing about its cost.
 */
#define POSITION(value) (~(u32)(value))

#define WALK_AXES 8

/* Turns an index into offsets in up to three arrays. Axis 0 varies fastest. */
struct walk {
	u32 rank;
	u32 shape[WALK_AXES];
	u32 stride[WALK_AXES * 3]; /* three for each axis */
};

/* Rows of elements, cut into tiles. A group's items stand in rows of 2^lanes_log2. */
struct sweep {
	struct walk row;
	u32 rows, columns;
	u32 stride[3]; /* from one column to the next */
	u32 tile_rows, tile_columns, tiles_across;
	u32 lanes_log2;
};

#endif
