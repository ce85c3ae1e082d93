/*
 * The light work of factoring and solving: the tasks of enum rows_task. They share a kernel, as
 * each would cost a build. A tile is a tile of the sweep. Only norms and swaps have several steps.
 * The source and the target may be one array, in which they do not overlap.
 */
#define EACH_COLUMN(c) for (uint c = patch->column; c < patch->column_end; c += apart)

/* A fixed number of size 0.5 to 1 and of either sign, with no pattern from row to row. */
INLINE real noise_of(uint row)
{
	uint bits = (row + 1) * 0x9e3779b1u;

	bits = (bits ^ bits >> 15) * 0x85ebca6bu;
	bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
	return real_of((float)(1024 + (bits >> 20 & 1023)) * (bits >> 31 ? -0x1p-11f : 0x1p-11f));
}

INLINE void row_map(const struct rows_args *args, const struct patch *patch, uint3 at,
		    global const element *source, global element *target)
{
	uint apart = patch->column_step, line = POSITION(args->line);
	uint3 across = sweep_across(&args->sweep);
	global const element *from = source + at.x;
	global element *to = target + at.y;
	bool is_plain = LOCAL == 1 && across.x == 1 && across.y == 1;

	/* The first two are the loops that a CPU must vectorise, which 32-bit indices prevent. */
	if (is_plain && args->task == ROWS_SUBTRACT) {
		for (size_t c = patch->column; c < patch->column_end; c++)
			to[c] = difference(to[c], from[c]);
	} else if (is_plain && args->task == ROWS_COPY && !args->conjugate) {
		for (size_t c = patch->column; c < patch->column_end; c++)
			to[c] = from[c];
	} else if (args->task == ROWS_SUBTRACT) {
		EACH_COLUMN(c)
			to[c * across.y] = difference(to[c * across.y], from[c * across.x]);
	} else if (args->task & (ROWS_COPY | ROWS_COPY_LOWER)) {
		EACH_COLUMN(c) {
			element x = args->task == ROWS_COPY || line + c <= at.z ? from[c * across.x]
										: element_of(0);

			to[c * across.y] = args->conjugate ? conjugated(x) : x;
		}
	} else if (args->task == ROWS_SIGN) {
		EACH_COLUMN(c)
			to[c] = modulus(to[c]) == 0 ? element_of(real_of(1))
						    : over_real(to[c], modulus(to[c]));
	} else {
		EACH_COLUMN(c)
			to[c] = element_of(args->task == ROWS_NOISE ? noise_of(at.z)
					   : line + c == at.z	    ? real_of(1)
								    : (real)0);
	}
}

/* Adds up the moduli in each column. The target holds reals. */
INLINE void columns_measure(const struct rows_args *args, const struct patch *patch, uint begin,
			    global const element *from, global real *norms)
{
	uint apart = patch->column_step, end = min(begin + LEAF, args->height);

	EACH_COLUMN(c) {
		real sum = begin ? norms[c] : 0;

		for (uint i = begin; i < end; i++)
			sum = real_sum(
				sum,
				modulus(from[i * args->source_down + c * args->sweep.stride[0]]));
		norms[c] = sum;
	}
}

/*
 * A caller's pivots may be anything, so one outside the matrix counts as its own row. Even that is
 * swapped, so that the time does not depend on the pivots.
 */
INLINE void columns_swap(const struct rows_args *args, const struct patch *patch, uint begin,
			 global const i64 *pivots, global element *matrix)
{
	uint apart = patch->column_step, end = min(begin + LEAF, args->height);

	for (uint i = begin; i < end; i++) {
		uint row = POSITION(args->line) + (args->backward ? args->height - 1 - i : i);
		uint pivot = (uint)wide_from(pivots[row]) - 1;
		global element *one = matrix + row * args->target_down;
		global element *other =
			matrix + (pivot < args->matrix_rows ? pivot : row) * args->target_down;

		EACH_COLUMN(c) {
			element held = one[c];

			one[c] = other[c];
			other[c] = held;
		}
	}
}

KERNEL rows(SLICE, const struct rows_args args, global const element *source,
	    global element *target)
{
	if (WARMING_UP)
		return;
	struct patch patch = sweep_patch(&args.sweep, TILE);
	uint3 first = (uint3)(POSITION(args.source), POSITION(args.target), 0);

	for (uint row = patch.row; row < patch.row_end; row += patch.row_step) {
		uint3 at = first + walk_to(&args.sweep.row, row);

		if (args.task < ROWS_NORM)
			row_map(&args, &patch, at, source, target);
		else
			for (uint begin = slice.y * LEAF; begin < slice.z * LEAF; begin += LEAF)
				if (args.task == ROWS_NORM)
					columns_measure(&args, &patch, begin, source + at.x,
							(global real *)target + at.y);
				else
					columns_swap(&args, &patch, begin,
						     (global const i64 *)source + at.x,
						     target + at.y);
	}
	group_finish(finished);
}
