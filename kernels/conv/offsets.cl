/*
 * Tabulates where each term of a panel's inner dimension (a channel and a tap) lies in the padded
 * image, from a column's start. A tile is ENTRIES entries, and there is one step.
 */
KERNEL offsets(SLICE, const struct offsets_args args, global uint *table)
{
	if (WARMING_UP)
		return;
	uint end = min((TILE + 1) * ENTRIES, args.count);

	for (uint k = TILE * ENTRIES + ITEM; k < end; k += LOCAL)
		table[k] = walk_to(&args.tap, args.first + k).x;
	group_finish(finished);
}
