/* The matrix rung's kernel; pipeline.cl describes it. */

/* For the tiles that keep their sums in runs of four. */
#ifdef EACH_RUN
typedef JOIN(REAL, 4) run;

INLINE void tile_begin(struct tile *tile, global const real *sums, uint n, bool resume)
{
	EACH_RUN(i, j, row)
		tile->sum[i][j][row] =
			resume ? *(global const run *)(sums + run_offset(i, j, row, n)) : (run)0;
}

INLINE void tile_end(struct tile *tile, global real *sums, uint n)
{
	EACH_RUN(i, j, row)
		*(global run *)(sums + run_offset(i, j, row, n)) = tile->sum[i][j][row];
}
#endif

KERNEL multiply(SLICE, const struct multiply_args args, global const char *a, global const char *b,
		global const uint *unused, global real *sums)
{
	if (WARMING_UP)
		return;
	struct place place = tile_place(&args, slice);
	uint count = (place.stretch.end - place.stretch.begin) / DEEP, base = shared_declare();
	struct tile tile;

	a += PACKED_BYTES *
	     (ulong)(place.a + place.row * args.padded_depth + place.stretch.begin * TILE_M);
	b += PACKED_BYTES *
	     (ulong)(place.b + place.column * args.padded_depth + place.stretch.begin * TILE_N);
	sums += place.sums + place.row * args.n + place.column;
	if (ITEM == 0) {
		barriers_init(base);
		for (uint i = 0; i < min(count, (uint)STAGES); i++)
			stage_fetch(base, i, a, b);
	}
	barrier(CLK_LOCAL_MEM_FENCE);
	tile_begin(&tile, sums, args.n, place.stretch.resume);
#pragma unroll 1
	for (uint i = 0; i < count; i++) {
		barrier_await(FULL(base, i), i);
		tile_multiply(&tile, STAGE(base, i));
		if (i > 0)
			stage_release(base, i - 1, count, a, b);
	}
	tile_end(&tile, sums, args.n);
	group_finish(finished);
}
