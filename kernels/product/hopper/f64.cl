/*
 * 128 x 128 tiles of f64 by mma.m16n8k4. The eight warps stand 2 x 4, with 64 x 32 sums each.
 * A stage is [k][128], with the 32-byte pieces of row k exchanged by k % 4 against bank conflicts.
 *
 * The rows and columns of the instruction's matrices are assigned so that a lane loads pairs: in
 * a 16 x 16 block, lane 4 g + t has rows 2 g and 2 g + 1, and columns 4 t to 4 t + 3.
 */
#define BLOCKS_M 4
#define BLOCKS_N 2
#define WARP_ROW (WARP / 4 * 64)
#define WARP_COLUMN (WARP % 4 * 32)

struct tile {
	double4 sum[BLOCKS_M][BLOCKS_N][2];
};

INLINE uint run_offset(uint i, uint j, uint row, uint n)
{
	return (WARP_ROW + 16 * i + LANE / 4 * 2 + row) * n + WARP_COLUMN + 16 * j + LANE % 4 * 4;
}

#define EACH_RUN(i, j, row)                                                                        \
	UNROLL                                                                                     \
	for (uint i = 0; i < BLOCKS_M; i++)                                                        \
		UNROLL                                                                             \
	for (uint j = 0; j < BLOCKS_N; j++)                                                        \
		UNROLL                                                                             \
	for (uint row = 0; row < 2; row++)

INLINE double2 pair_load(uint address)
{
	double x, y;

	asm volatile("ld.shared.v2.f64 {%0, %1}, [%2];" : "=d"(x), "=d"(y) : "r"(address));
	return (double2)(x, y);
}

/* Returns sum + a b; x and y are in the lane's first row, z and w in its second. */
INLINE double4 mma(double2 a, double b, double4 sum)
{
	double x = sum.x, y = sum.y, z = sum.z, w = sum.w;

	asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 "
	    "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
	    : "+d"(x), "+d"(y), "+d"(z), "+d"(w)
	    : "d"(a.x), "d"(a.y), "d"(b));
	return (double4)(x, y, z, w);
}

INLINE void tile_multiply(struct tile *tile, uint stage)
{
	uint mine = stage + 8 * (LANE % 4 * 128 + (LANE / 4 * 2 ^ LANE % 4 * 4));

	UNROLL
	for (uint k = 0; k < DEEP; k += 4) {
		double2 a[BLOCKS_M], b[BLOCKS_N];

		UNROLL
		for (uint j = 0; j < BLOCKS_N; j++)
			b[j] = pair_load(mine + STAGE_A_BYTES +
					 8 * (k * 128 + WARP_COLUMN + 16 * j));
		UNROLL
		for (uint i = 0; i < BLOCKS_M; i++)
			a[i] = pair_load(mine + 8 * (k * 128 + WARP_ROW + 16 * i));
		UNROLL
		for (uint i = 0; i < BLOCKS_M; i++) {
			UNROLL
			for (uint j = 0; j < BLOCKS_N; j++) {
				double4 *rows = tile->sum[i][j];
				double4 even =
					mma(a[i], b[j].x, (double4)(rows[0].even, rows[1].even));
				double4 odd =
					mma(a[i], b[j].y, (double4)(rows[0].odd, rows[1].odd));

				rows[0] = (double4)(even.x, odd.x, even.y, odd.y);
				rows[1] = (double4)(even.z, odd.z, even.w, odd.w);
			}
		}
	}
}
