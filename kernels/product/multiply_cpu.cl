/*
 * The CPU rung: one work-item per tile, sized for the second-level cache. It goes through the
 * tile in ITEM_M x ITEM_N blocks that stay in vector registers, DEEP terms at a time, so that a
 * strip of B stays in the first-level cache.
 *
 * A and B are packed in strips as wide as the block. With GATHER, B is a padded image instead,
 * whose element (k, n) is at column_start(n) + offsets[k], and each strip is packed here.
 */
#define RUNS_N (ITEM_N / VECTOR)

typedef JOIN(REAL, VECTOR) run;

#if GATHER
#define STRIP private
#else
#define STRIP global
#endif

INLINE void block_multiply(global const real *a, STRIP const run *b, uint deep, global run *sums,
			   uint row_runs, bool resume)
{
	run sum[ITEM_M][RUNS_N];

	UNROLL
	for (uint i = 0; i < ITEM_M; i++) {
		UNROLL
		for (uint j = 0; j < RUNS_N; j++)
			sum[i][j] = resume ? sums[i * row_runs + j] : (run)0;
	}
#pragma unroll 4
	for (uint k = 0; k < deep; k++, a += ITEM_M, b += RUNS_N) {
		UNROLL
		for (uint i = 0; i < ITEM_M; i++) {
			UNROLL
			for (uint j = 0; j < RUNS_N; j++)
				sum[i][j] = multiply_add((run)a[i], b[j], sum[i][j]);
		}
	}
	UNROLL
	for (uint i = 0; i < ITEM_M; i++) {
		UNROLL
		for (uint j = 0; j < RUNS_N; j++)
			sums[i * row_runs + j] = sum[i][j];
	}
}

#if GATHER
INLINE void strip_gather(real *strip, const struct multiply_args *args, global const real *image,
			 global const uint *offsets, uint column, uint deep)
{
	uint start[ITEM_N];

	for (uint j = 0; j < ITEM_N; j++)
		start[j] = column_start(args, column + j);
	for (uint k = 0; k < deep; k++, strip += ITEM_N) {
		global const real *tap = image + offsets[k];

		UNROLL
		for (uint j = 0; j < ITEM_N; j++)
			strip[j] = tap[start[j]];
	}
}
#endif

KERNEL multiply(SLICE, const struct multiply_args args, global const real *restrict a,
		global const real *restrict b, global const uint *restrict offsets,
		global real *restrict sums)
{
	if (WARMING_UP)
		return;
	struct place place = tile_place(&args, slice);
	uint row_end = min(place.row + args.tile_m, args.m);
	uint column_end = min(place.column + args.tile_n, args.n);

	for (uint k = place.stretch.begin; k < place.stretch.end; k += DEEP) {
		uint deep = min((uint)DEEP, place.stretch.end - k);
		bool resume = place.stretch.resume || k > place.stretch.begin;

		for (uint column = place.column; column < column_end; column += ITEM_N) {
#if GATHER
			run strip[DEEP * RUNS_N];

			strip_gather((real *)strip, &args, b + place.b, offsets + k, column, deep);
#else
			global const run *strip =
				(global const run *)(b + place.b + column * args.padded_depth +
						     k * ITEM_N);
#endif
			for (uint row = place.row; row < row_end; row += ITEM_M)
				block_multiply(
					a + place.a + row * args.padded_depth + k * ITEM_M, strip,
					deep,
					(global run *)(sums + place.sums + row * args.n + column),
					args.n / VECTOR, resume);
		}
	}
	group_finish(finished);
}
