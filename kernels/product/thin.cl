/*
 * The CPU rung's kernel for a product with at most FEW rows or columns. Memory bounds it, so the
 * wide operand is read once, where it lies, and never packed.
 *
 * A tile is one segment of the sums of WIDE of its lines, and a step is STEP terms. The operand
 * passes through the registers in blocks of VECTOR lines by VECTOR terms, a vector for each term.
 * A complex product is computed as a real one, with twice the terms and twice the thin lines.
 */
#define VECTORS (WIDE / VECTOR)

/* So many scalars of the thin operand are at hand at a time. */
#define FACTORS 8192

/* Along a row of memory, so many scalars ahead are asked for. */
#define AHEAD 64

typedef JOIN(REAL, VECTOR) run;
/* Shorter vectors would ask for each cache line twice, which is slower than not asking at all. */
#define lines_warm(first, bytes) cache_warm(first, sizeof(run) < 64 ? 0 : (bytes))

typedef union {
	run whole;
	real part[VECTOR];
} run_parts;

#if HALF
#define run_load(array) JOIN(vload_half, VECTOR)(0, array)
#elif CLANG_FOR_CPU
typedef run unaligned_run __attribute__((aligned(sizeof(real))));
#define run_load(array) (*(global const unaligned_run *)(array))
#else
#define run_load(array) JOIN(vload, VECTOR)(0, array)
#endif

/* clang would split OpenCL's own forms of these and of run_load in halves, at half the speed. */
#if CLANG_FOR_CPU
#define LANES_2(first) first, first + 2
#define LANES_4(first) LANES_2(first), LANES_2(first + 4)
#define LANES_8(first) LANES_4(first), LANES_4(first + 8)
#define LANES_16(first) LANES_8(first), LANES_8(first + 16)
#define evens(low, high) __builtin_shufflevector(low, high, JOIN(LANES_, VECTOR)(0))
#define odds(low, high) __builtin_shufflevector(low, high, JOIN(LANES_, VECTOR)(1))
#else
#define evens(low, high) (run)((low).even, (high).even)
#define odds(low, high) (run)((low).odd, (high).odd)
#endif

/* An operand, from the tile's first line on. Its strides count scalars. */
struct operand {
	global const stored *first;
	size_t line_stride, depth_stride;
	uint lines, conjugate;
};

INLINE struct operand operand_of(const struct tiled_side *side, global const stored *source,
				 uint first_line)
{
	struct operand operand;

	operand.line_stride = PARTS * side->stride[0];
	operand.depth_stride = PARTS * side->depth_stride;
	operand.first = source + first_line * operand.line_stride;
	operand.lines = min(side->lines - first_line, (uint)WIDE);
	operand.conjugate = side->conjugate;
	return operand;
}

INLINE real scalar_of(const struct operand *from, uint line, uint term)
{
	return load(from->first,
		    line * from->line_stride + term / PARTS * from->depth_stride + term % PARTS);
}

/* What a term of the wide operand is multiplied by, for a real line of the thin one. */
INLINE real factor_of(const struct operand *thin, uint conjugate_wide, uint line, uint term)
{
#if COMPLEX
	uint imaginary = (line ^ term) & 1;
	real factor = scalar_of(thin, line / 2, term / 2 * 2 + imaginary);
	uint signs = (imaginary & thin->conjugate) + (term & (imaginary ^ conjugate_wide));

	return signs & 1 ? -factor : factor;
#else
	return scalar_of(thin, line, term);
#endif
}

#if CLANG_FOR_CPU && VECTOR == (F64 ? 4 : 8)
/* In vectors of 32 bytes, a shuffle is cheap only within each half. So the halves move first. */
#define SQUARES_ACROSS 2
#if F64
#define HALF_LANES(first) first, first + 4, first + 2, first + 6
#else
#define HALF_LANES(first)                                                                          \
	LANES_2(first), LANES_2(first + 8), LANES_2(first + 4), LANES_2(first + 12)
#endif
#define square_evens(low, high) __builtin_shufflevector(low, high, HALF_LANES(0))
#define square_odds(low, high) __builtin_shufflevector(low, high, HALF_LANES(1))
#else
#define SQUARES_ACROSS 1
#define square_evens evens
#define square_odds odds
#endif
#define SIDE (VECTOR / SQUARES_ACROSS)

INLINE void block_turn(run block[VECTOR])
{
#if SQUARES_ACROSS == 2
	UNROLL
	for (uint i = 0; i < SIDE; i++) {
		run top = block[i], bottom = block[i + SIDE];

		block[i] = (run)(top.lo, bottom.lo);
		block[i + SIDE] = (run)(top.hi, bottom.hi);
	}
#endif
	UNROLL
	for (uint round = 1; round < SIDE; round *= 2) {
		run old[VECTOR];

		UNROLL
		for (uint i = 0; i < VECTOR; i++)
			old[i] = block[i];
		UNROLL
		for (uint i = 0; i < VECTOR; i += 2) {
			uint to = i / SIDE * SIDE + i % SIDE / 2;

			block[to] = square_evens(old[i], old[i + 1]);
			block[to + SIDE / 2] = square_odds(old[i], old[i + 1]);
		}
	}
}

/* Terms from `end` on, and lines that the operand lacks, are zeros. */
INLINE void block_load(run block[VECTOR], const struct operand *wide, uint line, uint term,
		       uint end)
{
	global const stored *from =
		wide->first + line * wide->line_stride + term / PARTS * wide->depth_stride;
	bool whole = line + VECTOR <= wide->lines && term + VECTOR <= end;

	if (whole && wide->depth_stride == PARTS) {
		UNROLL
		for (uint i = 0; i < VECTOR; i++, from += wide->line_stride) {
			lines_warm(from + VECTOR * wide->line_stride, 1);
			block[i] = run_load(from);
		}
		block_turn(block);
	} else if (whole && wide->line_stride == PARTS) {
		UNROLL
		for (uint i = 0; i < VECTOR; i += PARTS, from += wide->depth_stride) {
			lines_warm(from + AHEAD, PARTS * sizeof(run));
#if COMPLEX
			run low = run_load(from), high = run_load(from + VECTOR);

			block[i] = evens(low, high);
			block[i + 1] = odds(low, high);
#else
			block[i] = run_load(from);
#endif
		}
	} else {
		run_parts edge[VECTOR];

		UNROLL
		for (uint i = 0; i < VECTOR; i++)
			edge[i].whole = 0;
		for (uint i = 0; i < min(end - term, (uint)VECTOR); i++)
			for (uint j = 0; j < min(wide->lines - line, (uint)VECTOR); j++)
				edge[i].part[j] = scalar_of(wide, line + j, term + i);
		UNROLL
		for (uint i = 0; i < VECTOR; i++)
			block[i] = edge[i].whole;
	}
}

/*
 * Adds the terms from begin to end. sum is [vector][line of the thin operand], and factors is
 * [block][line of the thin operand][term].
 */
INLINE void terms_add(run_parts *sum, const struct operand *wide, const real *factors, uint few,
		      uint begin, uint end)
{
	uint across = (wide->lines + VECTOR - 1) / VECTOR,
	     down = (end - begin + VECTOR - 1) / VECTOR;
	bool along_k = wide->depth_stride < wide->line_stride;

	for (uint outer = 0; outer < (along_k ? across : down); outer++) {
		for (uint inner = 0; inner < (along_k ? down : across); inner++) {
			uint v = along_k ? outer : inner, term = (along_k ? inner : outer) * VECTOR;
			const real *factor = factors + term * few;
			run block[VECTOR];

			block_load(block, wide, v * VECTOR, begin + term, end);
			for (uint i = 0; i < few; i++, factor += VECTOR) {
				run total = sum[v * few + i].whole;

				UNROLL
				for (uint j = 0; j < VECTOR; j++)
					total = multiply_add(block[j], (run)factor[j], total);
				sum[v * few + i].whole = total;
			}
		}
	}
}

#if COMPLEX
#define sum_get(vector, lane, i)                                                                   \
	(element)((vector)[2 * (i)].part[lane], (vector)[2 * (i) + 1].part[lane])
#else
#define sum_get(vector, lane, i) (vector)[i].part[lane]
#endif

KERNEL multiply(SLICE, const struct tiled_args args, global const stored *restrict a,
		global const stored *restrict b, global const uint *restrict unused,
		global element *restrict sums, global const stored *restrict addend,
		global stored *restrict out)
{
	if (WARMING_UP)
		return;
	uint tiles = args.a.tiles * args.b.tiles, first_line = TILE % tiles * WIDE;
	uint batch = TILE / tiles % args.batches, segment = TILE / tiles / args.batches;
	struct stretch stretch = chain_stretch(&args.chains, slice, segment, args.chains.depth);
	uint3 start = walk_to(&args.operands, batch);
	bool tall = args.a.lines > args.b.lines;
	struct operand left = operand_of(&args.a, a + PARTS * start.x, tall ? first_line : 0);
	struct operand right = operand_of(&args.b, b + PARTS * start.y, tall ? 0 : first_line);
	struct operand wide = tall ? left : right, thin = tall ? right : left;
	uint few = thin.lines * PARTS, at_once = FACTORS / few / VECTOR * VECTOR;
	uint3 wide_stride = tall ? row_strides(&args) : column_strides(&args);
	uint3 thin_stride = tall ? column_strides(&args) : row_strides(&args);
	run_parts sum[VECTORS * FEW * PARTS];
	real factors[FACTORS];

	start = batch_start(&args, batch, segment) + first_line * wide_stride;
	for (uint v = 0; v * VECTOR < wide.lines; v++)
		for (uint i = 0; i < few; i++)
			sum[v * few + i].whole = 0;
	for (uint line = 0; stretch.resume && line < wide.lines; line++)
		for (uint i = 0; i < few; i++)
			sum[line / VECTOR * few + i].part[line % VECTOR] =
				((global const real *)(sums + start.x + line * wide_stride.x +
						       i / PARTS * thin_stride.x))[i % PARTS];
	for (uint begin = stretch.begin; begin < stretch.end; begin += at_once) {
		uint end = min(begin + at_once, stretch.end);
		real *factor = factors;

		for (uint term = begin; term < end; term += VECTOR)
			for (uint i = 0; i < few; i++)
				for (uint j = term; j < term + VECTOR; j++)
					*factor++ = j < end ? factor_of(&thin, wide.conjugate, i, j)
							    : 0;
		/* A matrix times a vector gets a copy of the loops that lacks the innermost. */
		if (few == 1)
			terms_add(sum, &wide, factors, 1, begin, end);
		else
			terms_add(sum, &wide, factors, few, begin, end);
	}
	for (uint line = 0; line < wide.lines; line++) {
		for (uint i = 0; i < thin.lines; i++) {
			uint3 at = start + line * wide_stride + i * thin_stride;
			element total = sum_get(sum + line / VECTOR * few, line % VECTOR, i);

			if (args.finishes && slice.z == slice.w)
				lone_sum_write(&args.finish, total, at, addend, out);
			else
				sums[at.x] = total;
		}
	}
	group_finish(finished);
}
