/*
 * Solves in place with a lower triangle. An upper one is the same with negative strides. The
 * triangle and the solution may be in one array, in which they do not overlap.
 *
 * A tile is TILE_COLUMNS columns of one matrix, and the group works on a leaf's rows of ACROSS of
 * them at once. A step is one square of the triangle with a side of LEAF, in the order of reading.
 * Without HAS_SQUARES the triangle is one leaf.
 */
#define ACROSS (LOCAL > LEAF ? LOCAL / LEAF : 1)
#define DOWN (LOCAL / ACROSS)
#define ITEM_ROWS (LEAF / DOWN)
#define EACH_ROW(n, row)                                                                           \
	UNROLL                                                                                     \
	for (uint n = 0, row = top + ITEM / ACROSS; n < ITEM_ROWS; n++, row += DOWN)

/* Where a matrix's triangle begins, and where an item's column does. */
struct origins {
	uint triangle, column;
};

INLINE element triangle_load(const struct substitute_args *args, global const element *source,
			     uint origin, uint row, uint column)
{
	element x = source[origin + row * args->source_down + column * args->source_across];

	return args->conjugate ? conjugated(x) : x;
}

/* Subtracts what the solution's rows from begin to end contribute to this one. */
INLINE element less_solved(const struct substitute_args *args, global const element *source,
			   global const element *target, struct origins at, uint row, element value,
			   uint begin, uint end)
{
	for (; begin < end; begin += LEAF) {
		UNROLL
		for (uint k = 0; k < LEAF; k++)
			value = less_product(
				value, triangle_load(args, source, at.triangle, row, begin + k),
				target[at.column + (begin + k) * args->target_down]);
	}
	return value;
}

#if LOCAL > 1
#define SHARED local
#define EACH_PIVOT ROLLED
#else
#define SHARED
#define EACH_PIVOT UNROLL
#endif

/* Each pivot waits for the last, so a group with room keeps their square in local memory. */
#if KEEPS_SQUARE
#define DIAGONAL_SQUARE(row, k) square[((row)-top) * LEAF + (k)]
#else
#define DIAGONAL_SQUARE(row, k) triangle_load(args, source, at.triangle, row, top + (k))
#endif

/* Applies the squares from begin to end to the leaf that starts at row `top`. */
INLINE void leaf_solve(const struct substitute_args *args, global const element *source,
		       global element *target, struct origins at, bool has_column, uint top,
		       uint begin, uint end, SHARED element *solved)
{
	uint height = has_column ? args->height : 0, solved_height = end > top ? height : 0;
	element x[ITEM_ROWS];

#if KEEPS_SQUARE
	local element *square = solved + LEAF * ACROSS;

	for (uint i = ITEM; i < LEAF * LEAF; i += LOCAL)
		if (i % LEAF <= i / LEAF && top + i / LEAF < args->height)
			square[i] = triangle_load(args, source, at.triangle, top + i / LEAF,
						  top + i % LEAF);
#endif
	EACH_ROW(n, row) {
		x[n] = row < height ? target[at.column + row * args->target_down] : element_of(0);
		if (HAS_SQUARES && row < height)
			x[n] = less_solved(args, source, target, at, row, x[n], begin,
					   min(end, top));
	}
	group_meet();
	EACH_PIVOT
	for (uint k = 0; k < LEAF; k++) {
		SHARED element *latest = solved + k * ACROSS + ITEM % ACROSS;

		EACH_ROW(n, row) {
			if (row - top != k)
				continue;
			if (!args->unit && row < solved_height)
				x[n] = quotient(x[n], DIAGONAL_SQUARE(row, k));
			*latest = x[n];
		}
		group_meet();
		EACH_ROW(n, row)
			if (row - top > k && row < solved_height)
				x[n] = less_product(x[n], DIAGONAL_SQUARE(row, k), *latest);
	}
	EACH_ROW(n, row)
		if (row < height)
			target[at.column + row * args->target_down] = x[n];
	group_meet();
}

KERNEL substitute(SLICE, const struct substitute_args args, global const element *source,
		  global element *target)
{
	SHARED element solved[LEAF * (ACROSS + KEEPS_SQUARE * LEAF)];

	if (WARMING_UP)
		return;
	uint3 start = walk_to(&args.batch, TILE / args.tiles_across);
	uint column = TILE % args.tiles_across * TILE_COLUMNS + ITEM % ACROSS;
	uint leaf = 0, step = 0;
	struct origins at;

	at.triangle = start.x + POSITION(args.source);
	at.column = start.y + POSITION(args.target) + column;
	while (step + leaf < slice.y)
		step += ++leaf;
	for (; step < slice.z; step += ++leaf) {
		uint begin = (max(slice.y, step) - step) * LEAF, end = (slice.z - step) * LEAF;
#if LOCAL > 1
		leaf_solve(&args, source, target, at, column < args.columns, leaf * LEAF, begin,
			   end, solved);
#else
		for (uint c = 0; c < min((uint)TILE_COLUMNS, args.columns - column); c++) {
			struct origins own = at;

			own.column += c;
			leaf_solve(&args, source, target, own, true, leaf * LEAF, begin, end,
				   solved);
		}
#endif
	}
	group_finish(finished);
}
