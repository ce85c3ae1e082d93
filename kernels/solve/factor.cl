/*
 * Factors a leaf in place, by LU with partial pivoting or by Cholesky. The leaf lies column by
 * column, so that neighbouring items read neighbouring elements.
 *
 * A tile is one matrix. The order is Crout's, which writes least: pass p divides column p - 1 by
 * its pivot, subtracts all earlier columns from column p, and seeks that one's pivot. A step is
 * PASS_ROWS rows of one pass. Between slices, the best row so far waits in the pivot's own place.
 * An item takes a run of RUN rows, and has the loads of AHEAD columns under way at once.
 */
#define CELL(row, column) leaf[(column)*args->column_stride + (row)]
#define RUN_AT(row, column) (*(global uint4 *)&CELL(row, column))
#define RUN (16 / (uint)sizeof(element))
/* So many items' best rows are compared by one. */
#define FAN 8

typedef union {
	uint4 whole;
	element part[RUN];
} run;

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

/* Subtracts the leaf's first so many columns from that run of the searched one. */
INLINE run less_columns(const struct factor_args *args, global element *leaf, uint first,
			uint searched, uint columns, run value)
{
	for (uint k = 0; k < columns; k += AHEAD) {
		element upper[AHEAD];
		run lower[AHEAD];

		UNROLL
		for (uint n = 0; n < AHEAD; n++) {
			lower[n].whole = RUN_AT(first, min(k + n, columns - 1));
			upper[n] = CELL(min(k + n, columns - 1), searched);
		}
		UNROLL
		for (uint n = 0; n < AHEAD * RUN; n++)
			if (k + n / RUN < columns)
				value.part[n % RUN] =
					less_product(value.part[n % RUN],
						     lower[n / RUN].part[n % RUN], upper[n / RUN]);
	}
	return value;
}

/* Stores those of a run's rows that are from begin to end. */
INLINE void run_store(const struct factor_args *args, global element *leaf, uint first, uint column,
		      run value, uint begin, uint end)
{
	if (first >= begin && first + RUN <= end) {
		RUN_AT(first, column) = value.whole;
		return;
	}
	UNROLL
	for (uint n = 0; n < RUN; n++)
		if (first + n >= begin && first + n < end)
			CELL(first + n, column) = value.part[n];
}

/*
 * Does this item's part of these rows, and returns its best. The first pass has no column to
 * divide and the last has none to search, so each uses its one column for both.
 */
INLINE struct candidate rows_eliminate(const struct factor_args *args, global element *leaf,
				       uint pass, uint begin, uint end)
{
	uint divided = max(pass, 1u) - 1, searched = min(pass, args->width - 1);
	uint terms = PASS_TERMS(pass, args->width);
	element pivot = pass ? CELL(divided, divided) : element_of(0);
	element upper = terms ? CELL(divided, searched) : element_of(0);
	struct candidate best;

	best.size = -1;
	best.row = pass;
	for (uint first = (begin / RUN + ITEM) * RUN; first < end; first += LOCAL * RUN) {
		run lower, value;

		lower.whole = RUN_AT(first, divided);
		value.whole = RUN_AT(first, searched);
		value = less_columns(args, leaf, first, searched, terms ? divided : 0, value);
		UNROLL
		for (uint n = 0; n < RUN; n++) {
			if (first + n < begin || first + n >= end)
				continue;
			lower.part[n] = either(pivot_size(pivot) != 0,
					       quotient(lower.part[n], pivot), lower.part[n]);
			if (terms)
				value.part[n] = less_product(value.part[n], lower.part[n], upper);
			struct candidate found = candidate_of(value.part[n], first + n);

			if (found.size > best.size)
				best = found;
		}
		run_store(args, leaf, first, divided, lower, begin, end);
		if (terms)
			run_store(args, leaf, first, searched, value, begin, end);
	}
	return best;
}

#if LOCAL > 1
/* Gives item 0 the best of all the items' rows. */
INLINE struct candidate best_of_group(struct candidate best, local ordered *sizes, local uint *rows)
{
	for (uint left = LOCAL; left > 1; left = (left + FAN - 1) / FAN) {
		uint takers = (left + FAN - 1) / FAN;

		if (ITEM >= takers && ITEM < left) {
			sizes[ITEM] = best.size;
			rows[ITEM] = best.row;
		}
		group_meet();
		if (ITEM < takers) {
			UNROLL
			for (uint n = 1; n < FAN; n++) {
				uint at = min(ITEM + n * takers, left - 1);
				struct candidate other;

				other.size = sizes[at];
				other.row = rows[at];
				if (is_better(other, best))
					best = other;
			}
		}
	}
	return best;
}
#endif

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
		struct candidate best = rows_eliminate(&args, leaf, pass, max(begin, pass),
						       min(steps * step_rows, args.rows));

#if LOCAL > 1
		best = best_of_group(best, sizes, rows);
#endif
		if (ITEM == 0 && pass < args.width && !args.cholesky)
			pivot_note(&args, leaf, pass, begin == 0, best, own);
	}
	group_finish(finished);
}
