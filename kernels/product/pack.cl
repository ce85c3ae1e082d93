/*
 * Copies an operand of any strides to packed[batch][strip][k][WIDTH], padded with zeros, so that
 * the multiplying kernels meet no edge, transpose or f16. A line is a row of A or a column of B.
 * A tile is DEEP values of k in one strip, and there is one step.
 *
 * Complex operands become real ones: an element of A is the two terms (re, im), and one of B the
 * block ((re, im), (-im, re)). The real product then holds the complex one, interleaved.
 */

INLINE real source_scalar(const struct pack_args *args, global const stored *source, uint line,
			  uint k)
{
	if (line >= args->lines || k >= args->depth)
		return 0;
#if COMPLEX
	uint right = args->mode == PACK_RIGHT, odd_line = line & right;
	uint part = (k & 1) ^ odd_line;
	real value = source[2 * ((line >> right) * args->line_stride + k / 2 * args->depth_stride) +
			    part];

	return part && (args->conjugate != (right && !odd_line)) ? -value : value;
#else
	return load(source, line * args->line_stride + k * args->depth_stride);
#endif
}

KERNEL pack(SLICE, const struct pack_args args, global const stored *restrict source,
	    global real *restrict packed)
{
#if LOCAL > 1
	local real turned[DEEP][WIDTH + 1];
#endif
	if (WARMING_UP)
		return;
	uint strip = TILE / args.tiles_deep, first_k = TILE % args.tiles_deep * DEEP;
	uint first_line = strip % args.strips * WIDTH;
	uint deep = min((uint)DEEP, args.padded_depth - first_k);

	source += PARTS * (args.first + walk_to(&args.batch, strip / args.strips).x);
	packed += (strip * args.padded_depth + first_k) * WIDTH;
#if LOCAL > 1
	/* Neighbouring items read neighbouring elements, whichever way the source lies. */
	bool along_k = args.depth_stride < args.line_stride;

	UNROLL
	for (uint round = 0; round < DEEP * WIDTH / LOCAL; round++) {
		uint i = round * LOCAL + ITEM;
		uint line = along_k ? i / DEEP : i % WIDTH, k = along_k ? i % DEEP : i / WIDTH;

		turned[k][line] = source_scalar(&args, source, first_line + line, first_k + k);
	}
	barrier(CLK_LOCAL_MEM_FENCE);
	for (uint i = ITEM; i < deep * WIDTH; i += LOCAL)
		packed[i] = turned[i / WIDTH][i % WIDTH];
#else
	for (uint k = 0; k < deep; k++)
		for (uint line = 0; line < WIDTH; line++)
			packed[k * WIDTH + line] =
				source_scalar(&args, source, first_line + line, first_k + k);
#endif
	group_finish(finished);
}
