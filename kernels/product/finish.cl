/*
 * Turns sums[segment] into the output: adds the segments in order and with compensation, and
 * stores the totals in the output's layout.
 *
 * A tile is a tile of the sweep over the outputs, and a step is FINISH_STEP_SEGMENTS segments.
 * Between steps and between panels, the running totals wait in carry: a pair for each sum.
 */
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
	uint3 across = sweep_across(&args.sweep);
	bool lone = args.segments == 1 && args.first && args.last;

	for (uint row = patch.row; row < patch.row_end; row += patch.row_step) {
		uint3 start = walk_to(&args.sweep.row, row);

		if (!lone) {
			for (uint i = patch.column; i < patch.column_end; i += patch.column_step)
				segments_add(&args, slice, start + i * across, sums, carry, addend,
					     out);
			continue;
		}
#pragma unroll 4
		for (uint i = patch.column; i < patch.column_end; i += patch.column_step)
			lone_sum_write(&args, sums[start.x + i * across.x], start + i * across,
				       addend, out);
	}
	group_finish(finished);
}
