/*
 * What every kernel begins with. A launch runs one slice: work-group g takes tile slice.x + g,
 * from step slice.y to step slice.z of slice.w. An empty range of steps is the warm-up launch.
 *
 * Options: LOCAL, the work-group's size; F64, HALF and COMPLEX, the dtype; FUSED, if the device
 * has a fused multiply-add; NO_INT64 and SHORT_LOOPS, for the devices that are described below.
 * With SOFT_F64 a real is the bits of an f64, and the kernel needs no f64 of the device.
 * The language is OpenCL C 1.1.
 */
#pragma OPENCL FP_CONTRACT OFF

/* Without 64-bit integers, the host sends only values that fit the low half of an i64. */
#if NO_INT64
typedef int wide;
#define wide_from(field) ((int)(field).x)
#define i64_from(value) ((uint2)(value, 0))
#else
typedef long wide;
#define wide_from(field) (field)
#define i64_from(value) (value)
#endif

#ifndef SOFT_F64
#define SOFT_F64 0
#endif

#if SOFT_F64
#define REAL ulong
#define real_from_bits(bits) as_ulong(bits)
#elif F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define REAL double
#define real_from_bits(bits) as_double(bits)
#else
#define REAL float
#define real_from_bits(bits) as_float((uint)wide_from(bits))
#endif
typedef REAL real;

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#if __OPENCL_C_VERSION__ >= 120
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE inline __attribute__((always_inline))
#endif

#if FUSED
#define multiply_add(a, b, c) fma(a, b, c)
#else
#define multiply_add(a, b, c) ((a) * (b) + (c))
#endif

/* The arrays' own scalars. f16 is only storage, so it needs no extension. */
#if HALF
#define stored half
#define load(array, at) vload_half(at, array)
#define store(array, at, value) vstore_half_rte(value, at, array)
#else
#define stored real
#define load(array, at) ((array)[at])
#define store(array, at, value) ((array)[at] = (value))
#endif

/* Scalars in an element. */
#define PARTS (1 + COMPLEX)

#define KERNEL kernel __attribute__((reqd_work_group_size(LOCAL, 1, 1))) void
#define SLICE volatile global uint *finished, const uint4 slice
#define TILE (slice.x + (uint)get_group_id(0))
#define WARMING_UP (slice.y == slice.z)

#if LOCAL == 1
#define ITEM 0u
#else
#define ITEM ((uint)get_local_id(0))
#endif

/* After this, each item of the group sees all that the others have written. */
#if LOCAL > 1
#define group_meet() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#else
#define group_meet()
#endif

/*
 * Every group calls this last. The count shows a killed kernel that a driver calls complete.
 *
 * llvmpipe silently ends every loop once an item has made 65535 turns in all. With SHORT_LOOPS,
 * each item tries one more loop, and one that finds it cut short spoils the count.
 */
INLINE void group_finish(volatile global uint *finished)
{
#if SHORT_LOOPS
	uint turns = 0;

	for (uint left = 4 * get_work_dim(); left; left /= 2)
		turns++;
	if (turns != 3)
		atomic_dec(finished);
#endif
#if LOCAL > 1
	barrier(CLK_GLOBAL_MEM_FENCE);
#endif
	if (ITEM == 0)
		atomic_inc(finished);
}

/* Repeats a macro for each axis of a walk. Unlike a loop, it is sure to give constant indices. */
#define EACH_AXIS(step) step(0) step(1) step(2) step(3) step(4) step(5) step(6) step(7)

#define WALK_STEP(axis)                                                                            \
	stride = (uint3)(walk->stride[3 * (axis)], walk->stride[3 * (axis) + 1],                   \
			 walk->stride[3 * (axis) + 2]);                                            \
	if ((axis) + 1 >= walk->rank)                                                              \
		return at + index * stride;                                                        \
	at += index % walk->shape[axis] * stride;                                                  \
	index /= walk->shape[axis];

INLINE uint3 walk_to(const struct walk *walk, uint index)
{
	uint3 at = 0, stride;

	EACH_AXIS(WALK_STEP)
	return at;
}

INLINE uint3 sweep_across(const struct sweep *sweep)
{
	return (uint3)(sweep->stride[0], sweep->stride[1], sweep->stride[2]);
}

/* An item's share of a sweep's tile. */
struct patch {
	uint row, row_end, row_step;
	uint column, column_end, column_step;
};

INLINE struct patch sweep_patch(const struct sweep *sweep, uint tile)
{
	uint lanes_log2 = LOCAL == 1 ? 0 : sweep->lanes_log2;
	uint row = tile / sweep->tiles_across * sweep->tile_rows;
	uint column = tile % sweep->tiles_across * sweep->tile_columns;
	struct patch patch;

	patch.row = row + (ITEM >> lanes_log2);
	patch.row_end = min(row + sweep->tile_rows, sweep->rows);
	patch.row_step = LOCAL >> lanes_log2;
	patch.column = column + (ITEM & ((1u << lanes_log2) - 1));
	patch.column_end = min(column + sweep->tile_columns, sweep->columns);
	patch.column_step = 1u << lanes_log2;
	return patch;
}

/* Adds x to the pair (high, low); low collects what rounding takes from high. */
#define compensated_add(type, high, low, x)                                                        \
	do {                                                                                       \
		type term_ = (x), sum_ = (high) + term_, taken_ = sum_ - (high);                   \
		(low) += ((high) - (sum_ - taken_)) + (term_ - taken_);                            \
		(high) = sum_;                                                                     \
	} while (0)

/* Once high has overflowed, low is NaN and means nothing. */
#define compensated_value(high, low) (isfinite(low) ? (high) + (low) : (high))
