/*
 * Turns sums[segment] into the output: adds the segments in order and with compensation, applies
 * alpha, the addend (beta C, or a bias) and ReLU, and stores in the output's dtype and layout.
 *
 * A tile is a tile of the sweep over the outputs, and a step is FINISH_STEP_SEGMENTS segments.
 * Between steps and between panels, the running totals wait in carry: a pair for each sum.
 */
#if COMPLEX
typedef JOIN(REAL, 2) element;
#define element_load(array, at) (((global const element *)(array))[at])
#define element_store(array, at, value) (((global element *)(array))[at] = (value))

/* A real factor must not turn an infinity into NaN through its zero imaginary part. */
INLINE element scaled(element x, const i64 factor[2])
{
	real re = real_from_bits(factor[0]), im = real_from_bits(factor[1]);

	return im == 0 ? re * x : multiply_add((element)im, (element)(-x.y, x.x), re * x);
}
#else
typedef real element;
#define element_load load
#define element_store store
#define scaled(x, factor) (real_from_bits((factor)[0]) * (x))
#endif

INLINE void output_write(const struct finish_args *args, element sum, uint3 at,
			 global const stored *addend, global stored *out)
{
	if (args->scale)
		sum = scaled(sum, args->alpha);
	if (args->add)
		sum += scaled(element_load(addend, at.z), args->beta);
	if (args->relu)
		sum = sum < 0 ? (element)0 : sum;
	element_store(out, at.y, sum);
}

INLINE void segments_add(const struct finish_args *args, uint4 slice, uint3 at,
			 global const element *sums, global element *carry,
			 global const stored *addend, global stored *out)
{
	bool resume = !args->first || slice.y > 0;
	element high = resume ? carry[2 * at.x] : (element)0;
	element low = resume ? carry[2 * at.x + 1] : (element)0;
	uint end = min(slice.z * FINISH_STEP_SEGMENTS, args->segments);

#pragma unroll 8
	for (uint segment = slice.y * FINISH_STEP_SEGMENTS; segment < end; segment++)
		compensated_add(element, high, low, sums[segment * (args->slab / PARTS) + at.x]);
	if (args->last && slice.z == slice.w) {
		output_write(args, compensated_value(high, low), at, addend, out);
	} else {
		carry[2 * at.x] = high;
		carry[2 * at.x + 1] = low;
	}
}

KERNEL finish(SLICE, const struct finish_args args, global const element *restrict sums,
	      global element *restrict carry, global const stored *restrict addend,
	      global stored *restrict out)
{
	if (WARMING_UP)
		return;
	struct patch patch = sweep_patch(&args.sweep, TILE);
	uint3 across = (uint3)(args.sweep.stride[0], args.sweep.stride[1], args.sweep.stride[2]);
	bool lone = args.segments == 1 && args.first && args.last;

	for (uint row = patch.row; row < patch.row_end; row += patch.row_step) {
		uint3 start = walk_to(&args.sweep.row, row);

		if (!lone) {
			for (uint i = patch.column; i < patch.column_end; i += patch.column_step)
				segments_add(&args, slice, start + i * across, sums, carry, addend,
					     out);
			continue;
		}
		/* Adding 0 is all that segments_add would do here: it turns -0 into 0. */
#pragma unroll 4
		for (uint i = patch.column; i < patch.column_end; i += patch.column_step)
			output_write(&args, sums[start.x + i * across.x] + 0, start + i * across,
				     addend, out);
	}
	group_finish(finished);
}
