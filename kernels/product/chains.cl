/*
 * What the multiplying kernels share. They write sums[segment][batch][m][n], each element one
 * chain of multiply-adds in the order of k. A step is STEP terms of the chain; a slice that ends
 * in mid-chain leaves its sums there, and the next one picks them up.
 */

struct stretch {
	uint begin, end;
	bool resume;
};

/* The terms of a segment that this slice adds. depth is where the last segment ends. */
INLINE struct stretch chain_stretch(const struct chains *chains, uint4 slice, uint segment,
				    uint depth)
{
	struct stretch stretch;

	stretch.begin = min(segment * chains->segment + slice.y * STEP, depth);
	stretch.end = min(segment * chains->segment + slice.z * STEP, depth);
	stretch.resume = slice.y > 0 || chains->resume;
	return stretch;
}

struct place {
	uint row, column;
	uint a, b, sums; /* where the batch begins */
	struct stretch stretch;
};

/* Tiles go down bands of this many rows, so that a wave's operands stay in the cache. */
#define BAND 8u

INLINE struct place tile_place(const struct multiply_args *args, uint4 slice)
{
	uint tiles = args->tiles_m * args->tiles_n;
	uint tile = TILE % tiles, batch = TILE / tiles % args->batches;
	uint segment = TILE / tiles / args->batches;
	uint band = tile / (BAND * args->tiles_n) * BAND, inside = tile % (BAND * args->tiles_n);
	uint height = min(BAND, args->tiles_m - band);
	uint3 at = walk_to(&args->batch, batch);
	struct place place;

	place.row = (band + inside % height) * args->tile_m;
	place.column = inside / height * args->tile_n;
	place.a = at.x;
	place.b = at.y;
	place.sums = segment * args->chains.slab + batch * args->m * args->n;
	place.stretch = chain_stretch(&args->chains, slice, segment, args->padded_depth);
	return place;
}

/* Where a column of a gathered B starts. Columns in the padding repeat the last one. */
INLINE uint column_start(const struct multiply_args *args, uint column)
{
	return walk_to(&args->column, min(column, args->columns - 1)).x;
}
