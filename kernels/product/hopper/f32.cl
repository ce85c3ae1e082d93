/*
 * Tiles of f32 by plain multiply-adds, since the matrix units would round the operands. What this
 * gains on the portable kernel is that no item fetches. A stage is [k][TILE_M] and [k][TILE_N].
 *
 * The items stand 16 x 16, a warp 4 x 8 of them, each with runs of four sums 64 apart.
 */
#define RUNS_M (TILE_M / 64)
#define RUNS_N (TILE_N / 64)
#define ITEM_ROW (ITEM / 8 % 16 * 4)
#define ITEM_COLUMN ((ITEM / 128 * 8 + ITEM % 8) * 4)

struct tile {
	float4 sum[RUNS_M][RUNS_N][4];
};

INLINE uint run_offset(uint i, uint j, uint row, uint n)
{
	return (ITEM_ROW + 64 * i + row) * n + ITEM_COLUMN + 64 * j;
}

#define EACH_RUN(i, j, row)                                                                        \
	UNROLL                                                                                     \
	for (uint i = 0; i < RUNS_M; i++)                                                          \
		UNROLL                                                                             \
	for (uint j = 0; j < RUNS_N; j++)                                                          \
		UNROLL                                                                             \
	for (uint row = 0; row < 4; row++)

INLINE float4 run_load(uint address)
{
	float x, y, z, w;

	asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
		     : "=f"(x), "=f"(y), "=f"(z), "=f"(w)
		     : "r"(address));
	return (float4)(x, y, z, w);
}

/* Unrolled further, the loop outgrows the instruction cache. */
INLINE void tile_multiply(struct tile *tile, uint stage)
{
#pragma unroll 8
	for (uint k = 0; k < DEEP; k++) {
		float4 a[RUNS_M], b[RUNS_N];

		UNROLL
		for (uint i = 0; i < RUNS_M; i++)
			a[i] = run_load(stage + 4 * (k * TILE_M + ITEM_ROW + 64 * i));
		UNROLL
		for (uint j = 0; j < RUNS_N; j++)
			b[j] = run_load(stage + STAGE_A_BYTES +
					4 * (k * TILE_N + ITEM_COLUMN + 64 * j));
		EACH_RUN(i, j, row) {
			float left = row == 0	? a[i].x
				     : row == 1 ? a[i].y
				     : row == 2 ? a[i].z
						: a[i].w;

			tile->sum[i][j][row] = fma((float4)left, b[j], tile->sum[i][j][row]);
		}
	}
}
