/*
 * Factors a leaf in place, by LU with partial pivoting or by Cholesky. The leaf lies column by
 * column, so that neighbouring items read neighbouring elements.
 *
 * A tile is one matrix. The order is Crout's, which writes least: pass p divides column p - 1 by
 * its pivot, subtracts all earlier columns from column p, and seeks that one's pivot. A step is
 * PASS_ROWS rows of one pass. Between slices, the best row so far waits in the pivot's own place.
 * An item has the loads of ABREAST rows under way at once.
 */
#define CELL(row, column) leaf[(column)*args->column_stride + (row)]

struct candidate {
	ordered size;
	uint row;
};

/* NaN counts as the largest, so that it spreads instead of passing for a zero column. */
INLINE struct candidate candidate_of(element value, uint row)
{
	struct candidate candidate;

	candidate.size = size_or_infinity(pivot_size(value));
	candidate.row = row;
	return candidate;
}

INLINE bool is_better(struct candidate a, struct candidate b)
{
	return a.size > b.size || (a.size == b.size && a.row < b.row);
}

/* Puts pivot j on the diagonal: LU brings its row there, and Cholesky takes its root. */
INLINE void pivot_place(const struct factor_args *args, global element *leaf, uint j,
			global const i64 *pivots)
{
	if (args->cholesky) {
		if (ITEM != 0)
			return;
		real square = real_part(CELL(j, j));

		CELL(j, j) = element_of(is_positive(square) ? real_root(square) : square);
		return;
	}
	uint pivot = (uint)wide_from(pivots[j]) - POSITION(args->column) - 1;

	for (uint c = ITEM; c < args->width; c += LOCAL) {
		element held = CELL(j, c);

		CELL(j, c) = CELL(pivot, c);
		CELL(pivot, c) = held;
	}
}

/* Writes row j of the upper factor. Cholesky has one too, which lets its passes be LU's. */
INLINE void upper_row_write(const struct factor_args *args, global element *leaf, uint j)
{
	for (uint c = j + 1 + ITEM; c < args->width; c += LOCAL) {
		if (args->cholesky) {
			element below = quotient(CELL(c, j), CELL(j, j));

			CELL(j, c) = conjugated(below);
			continue;
		}
		element value = CELL(j, c), lower[LEAF], upper[LEAF];

		UNROLL
		for (uint k = 0; k < LEAF - 1; k++) {
			lower[k] = CELL(j, min(k, j));
			upper[k] = CELL(min(k, j), c);
		}
		UNROLL
		for (uint k = 0; k < LEAF - 1; k++)
			if (k < j)
				value = less_product(value, lower[k], upper[k]);
		CELL(j, c) = value;
	}
}

/* Notes the first pivot that cannot be used. */
INLINE void pivot_judge(const struct factor_args *args, global const element *leaf, uint j,
			global i64 *info)
{
	element pivot = CELL(j, j);
	bool is_usable = args->cholesky ? is_positive(real_part(pivot)) : pivot_size(pivot) != 0;

	if (!is_usable && wide_from(*info) == 0)
		*info = i64_from(POSITION(args->column) + j + 1);
}

/*
 * Does this item's part of these rows, and returns its best. The first pass has no column to
 * divide and the last has none to search, so each uses its one column for both, and stores it once.
 */
INLINE struct candidate rows_eliminate(const struct factor_args *args, global element *leaf,
				       uint pass, uint begin, uint end)
{
	uint divided = max(pass, 1u) - 1, searched = min(pass, args->width - 1);
	uint terms = PASS_TERMS(pass, args->width);
	element upper[LEAF], pivot = element_of(0), last_upper = element_of(0);
	struct candidate best;

	best.size = -1;
	best.row = pass;
	if (pass) {
		pivot = CELL(divided, divided);
		last_upper = CELL(divided, searched);
	}
	UNROLL
	for (uint k = 0; k < LEAF - 2; k++)
		upper[k] = k + 1 < terms ? CELL(k, searched) : element_of(0);
	for (uint first = max(begin, pass) + ITEM; first < end; first += ABREAST * LOCAL) {
		element lower[ABREAST][LEAF], last[ABREAST], value[ABREAST];

		UNROLL
		for (uint n = 0; n < ABREAST; n++) {
			uint i = first + n * LOCAL < end ? first + n * LOCAL : first;

			last[n] = CELL(i, divided);
			value[n] = CELL(i, searched);
			UNROLL
			for (uint k = 0; k < LEAF - 2; k++)
				lower[n][k] = k + 1 < terms ? CELL(i, k) : element_of(0);
		}
		UNROLL
		for (uint n = 0; n < ABREAST; n++) {
			uint i = first + n * LOCAL;

			if (i >= end)
				continue;
			last[n] = either(pivot_size(pivot) != 0, quotient(last[n], pivot), last[n]);
			CELL(i, divided) = last[n];
			UNROLL
			for (uint k = 0; k < LEAF - 2; k++)
				if (k + 1 < terms)
					value[n] = less_product(value[n], lower[n][k], upper[k]);
			if (terms)
				CELL(i, searched) = value[n] =
					less_product(value[n], last[n], last_upper);
			struct candidate found = candidate_of(value[n], i);

			if (found.size > best.size)
				best = found;
		}
	}
	return best;
}

/* Compares a slice's best row with that of the slices before it. Pivots count from 1. */
INLINE void pivot_note(const struct factor_args *args, global const element *leaf, uint pass,
		       bool is_first, struct candidate best, global i64 *pivots)
{
	uint base = POSITION(args->column) + 1;
	uint row = is_first ? best.row : (uint)wide_from(pivots[pass]) - base;

	if (is_first || is_better(best, candidate_of(CELL(row, pass), row)))
		pivots[pass] = i64_from(base + best.row);
}

KERNEL factor(SLICE, const struct factor_args args, global element *leaves, global i64 *pivots,
	      global i64 *info)
{
#if LOCAL > 1
	local ordered sizes[LOCAL];
	local uint rows[LOCAL];
#endif
	if (WARMING_UP)
		return;
	global element *leaf = leaves + TILE * args.width * args.column_stride;
	global i64 *own = pivots + (TILE * args.order + POSITION(args.column));
	uint pass = 0, pass_start = 0;

	if (ITEM == 0 && slice.y == 0 && POSITION(args.column) == 0)
		info[TILE] = i64_from(0);
	for (; pass_start + PASS_STEPS(args, STEP_ROWS, pass) <= slice.y; pass++)
		pass_start += PASS_STEPS(args, STEP_ROWS, pass);
	for (; pass_start < slice.z; pass_start += PASS_STEPS(args, STEP_ROWS, pass), pass++) {
		uint step_rows = PASS_ROWS(args, STEP_ROWS, pass);
		uint begin = (max(slice.y, pass_start) - pass_start) * step_rows;
		uint steps = min(slice.z - pass_start, PASS_STEPS(args, STEP_ROWS, pass));
		bool has_new_pivot = pass > 0 && begin == 0;

		group_meet();
		if (has_new_pivot)
			pivot_place(&args, leaf, pass - 1, own);
		group_meet();
		if (has_new_pivot && ITEM == LOCAL - 1)
			pivot_judge(&args, leaf, pass - 1, info + TILE);
		if (has_new_pivot)
			upper_row_write(&args, leaf, pass - 1);
		group_meet();
		struct candidate best =
			rows_eliminate(&args, leaf, pass, begin, min(steps * step_rows, args.rows));

#if LOCAL > 1
		for (uint apart = LOCAL / 2; apart; apart /= 2) {
			if (ITEM >= apart && ITEM < 2 * apart) {
				sizes[ITEM] = best.size;
				rows[ITEM] = best.row;
			}
			group_meet();
			if (ITEM < apart) {
				struct candidate other;

				other.size = sizes[ITEM + apart];
				other.row = rows[ITEM + apart];
				if (is_better(other, best))
					best = other;
			}
		}
#endif
		if (ITEM == 0 && pass < args.width && !args.cholesky)
			pivot_note(&args, leaf, pass, begin == 0, best, own);
	}
	group_finish(finished);
}
