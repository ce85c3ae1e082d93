/*
 * The product on a GPU, in one kernel: it reads the operands where they lie, multiplies them in
 * local memory (pipeline.cl), and writes the output.
 *
 * A group is TEAMS teams. A team takes one segment of TILE_M x TILE_N sums of one batch, so small
 * teams suit both batches of tiny products and thin ones, whose segments then run side by side. If
 * a group has all of a sum's segments, it adds them up as finish.cl would. A step is STEP terms.
 *
 * With SUBTRACTS, the product has one segment, and is subtracted from an output whose pieces are
 * aligned. The three matrices may then be separate parts of one array.
 */
#ifndef SUBTRACTS
#define SUBTRACTS 0
#endif

/* The sums of a row that an item moves at once, and the same as outputs. */
#if COLUMN_RUN * PARTS == 1
#define PIECE(scalar) scalar
#elif COLUMN_RUN * PARTS == 2
#define PIECE(scalar) JOIN(scalar, 2)
#else
#define PIECE(scalar) JOIN(scalar, 4)
#endif

typedef union {
	PIECE(REAL) whole;
	element part[COLUMN_RUN];
} piece;

/* What a team works on. Past the last segment, it has nothing to do. */
struct share {
	uint row, column, batch, segment;
};

INLINE struct share share_of(const struct tiled_args *args, uint index)
{
	uint ways_log2 = TEAMS == 1 ? 0 : args->ways_log2, tiles = args->a.tiles * args->b.tiles;
	uint way = index & ((1u << ways_log2) - 1);
	uint2 corner = 0;
	struct share share;

	index >>= ways_log2;
	if (tiles > 1) {
		corner = band_place(index % tiles, args->a.tiles, args->b.tiles);
		index /= tiles;
	}
	share.row = corner.x * TILE_M;
	share.column = corner.y * TILE_N;
	share.batch = index % args->batches;
	share.segment = (index / args->batches << ways_log2) + way;
	return share;
}

INLINE uint3 sum_place(const struct tiled_args *args, uint3 start, uint row, uint column)
{
	return start + row * row_strides(args) + column * column_strides(args);
}

INLINE void sums_begin(element sum[ITEM_M][ITEM_N], const struct tiled_args *args,
		       const struct share *share, bool resume, global const element *sums)
{
	UNROLL
	for (uint i = 0; i < ITEM_M * ITEM_N; i++)
		sum[i / ITEM_N][i % ITEM_N] = 0;
	if (!resume)
		return;
	uint3 start = batch_start(args, share->batch, share->segment);

	UNROLL
	for (uint i = 0; i < ITEM_M; i++) {
		UNROLL
		for (uint j = 0; j < ITEM_N; j += COLUMN_RUN) {
			uint row = share->row + sum_row(MEMBER, i);
			uint column = share->column + sum_column(MEMBER, j);
			piece saved;

			if (row >= args->a.lines || column >= args->b.lines)
				continue;
			saved.whole = *(global const PIECE(REAL) *)(sums + start.x +
								    row * args->b.padded + column);
			UNROLL
			for (uint c = 0; c < COLUMN_RUN; c++)
				sum[i][j + c] = saved.part[c];
		}
	}
}

/* Writes the outputs of sums that have one segment. The row has `columns` of them from there on. */
INLINE void piece_write(const struct tiled_args *args, piece values, uint3 at, uint columns,
			global const stored *addend, global stored *out)
{
	UNROLL
	for (uint c = 0; c < COLUMN_RUN; c++)
		values.part[c] = output_value(&args->finish, values.part[c] + 0, addend,
					      at.z + min(c, columns - 1) * args->b.stride[2]);
	if (COLUMN_RUN > 1 && args->out_grain >= COLUMN_RUN) {
#if HALF
		PIECE(ushort) halves;

		JOIN(PIECE(vstore_half), _rte)(values.whole, 0, (half *)&halves);
		*(global PIECE(ushort) *)(out + at.y) = halves;
#else
		*(global PIECE(REAL) *)(out + PARTS * at.y) = values.whole;
#endif
		return;
	}
	UNROLL
	for (uint c = 0; c < COLUMN_RUN; c++)
		if (c < columns)
			element_store(out, at.y + c * args->b.stride[1], values.part[c]);
}

#if SUBTRACTS
/* Subtracts an item's sums from the row that begins there. All loads come first, and so overlap. */
INLINE void row_subtract(const element sum[ITEM_N], const struct tiled_args *args, uint at,
			 uint first_column, global real *out)
{
	global element *row = (global element *)out + (at + POSITION(args->first_out));
	piece held[ITEM_N / COLUMN_RUN];

	UNROLL
	for (uint j = 0; j < ITEM_N; j += COLUMN_RUN) {
		uint column = first_column + sum_column(MEMBER, j);

		held[j / COLUMN_RUN].whole = column + COLUMN_RUN <= args->b.lines
						     ? *(global PIECE(REAL) *)(row + column)
						     : (PIECE(REAL))0;
	}
	UNROLL
	for (uint j = 0; j < ITEM_N; j += COLUMN_RUN) {
		uint column = first_column + sum_column(MEMBER, j);

		if (column + COLUMN_RUN <= args->b.lines) {
			UNROLL
			for (uint c = 0; c < COLUMN_RUN; c++)
				held[j / COLUMN_RUN].part[c] -= sum[j + c] + 0;
			*(global PIECE(REAL) *)(row + column) = held[j / COLUMN_RUN].whole;
			continue;
		}
		UNROLL
		for (uint c = 0; c + 1 < COLUMN_RUN; c++)
			if (column + c < args->b.lines)
				row[column + c] -= sum[j + c] + 0;
	}
}
#endif

/* Writes outputs, or saves the sums. The rows move up in turn, so the code is that of one row. */
INLINE void sums_end(element sum[ITEM_M][ITEM_N], const struct tiled_args *args,
		     const struct share *share, bool outputs, global element *sums,
		     global const stored *addend, global stored *out)
{
	uint3 start = batch_start(args, share->batch, share->segment);

#if HAS_RUNS_STORE
	if (outputs && !args->finish.add && args->out_grain >= RUN) {
		runs_store(sum, MEMBER, real_from_bits(args->finish.alpha[0]),
			   (global ushort *)out +
				   sum_place(args, start, share->row, share->column).y,
			   args->a.stride[1], args->a.lines - share->row,
			   args->b.lines - share->column);
		return;
	}
#endif
#pragma unroll 1
	for (uint i = 0; i < ITEM_M; i++) {
		uint row = share->row + sum_row(MEMBER, i);

#if SUBTRACTS
		if (outputs && row < args->a.lines)
			row_subtract(sum[0], args, sum_place(args, start, row, 0).y, share->column,
				     out);
#endif
		UNROLL
		for (uint j = 0; j < ITEM_N; j += COLUMN_RUN) {
			uint column = share->column + sum_column(MEMBER, j);
			uint3 at = sum_place(args, start, row, column);
			piece values;

			UNROLL
			for (uint c = 0; c < COLUMN_RUN; c++)
				values.part[c] = sum[0][j + c];
			if (row >= args->a.lines || column >= args->b.lines ||
			    (SUBTRACTS && outputs))
				continue;
			if (outputs)
				piece_write(args, values, at, args->b.lines - column, addend, out);
			else
				*(global PIECE(REAL) *)(sums + at.x) = values.whole;
		}
		UNROLL
		for (uint j = 0; j < (ITEM_M - 1) * ITEM_N; j++)
			sum[j / ITEM_N][j % ITEM_N] = sum[j / ITEM_N + 1][j % ITEM_N];
	}
}

/* The teams that saved a tile's segments add them up, and write the outputs. */
INLINE void segments_merge(const struct tiled_args *args, const struct share *share,
			   global const element *sums, global const stored *addend,
			   global stored *out)
{
	uint3 start = batch_start(args, share->batch, 0);
	uint items = TEAM << args->ways_log2;

	if (share->segment >> args->ways_log2)
		return;
	for (uint i = ITEM & (items - 1); i < TILE_M * TILE_N; i += items) {
		uint row = share->row + i / TILE_N, column = share->column + i % TILE_N;
		uint3 at = sum_place(args, start, row, column);
		element parts[TILED_MOST_WAYS], high = 0, low = 0;

		if (row >= args->a.lines || column >= args->b.lines)
			continue;
		UNROLL
		for (uint j = 0; j < TILED_MOST_WAYS && j < TEAMS; j++)
			parts[j] = j < args->segments ? sums[at.x + j * (args->chains.slab / PARTS)]
						      : (element)0;
		UNROLL
		for (uint j = 0; j < TILED_MOST_WAYS && j < TEAMS; j++)
			compensated_add(element, high, low, parts[j]);
		output_write(&args->finish, compensated_value(high, low), at, addend, out);
	}
}

KERNEL multiply(SLICE, const struct tiled_args args, global const stored *restrict a,
		global const stored *restrict b, global const uint *restrict unused,
		global element *sums, global const stored *restrict addend,
		global stored *restrict out)
{
	local uint4 memory[TEAMS * BUFFERS * (RUNS_A + RUNS_B)];

	if (WARMING_UP)
		return;
	struct share share = share_of(&args, TILE * TEAMS + MY_TEAM);
	bool busy = TEAMS == 1 || share.segment < args.segments;
	struct stretch stretch =
		chain_stretch(&args.chains, slice, busy ? share.segment : 0, args.chains.depth);
	uint3 start = walk_to(&args.operands, share.batch);
	local cell *near = (local cell *)memory + MY_TEAM * BUFFERS * BUFFER_CELLS;
	element sum[ITEM_M][ITEM_N];
	struct pipeline pipeline, *p = &pipeline;

	if (SUBTRACTS)
		start += (uint3)(POSITION(args.first_a), POSITION(args.first_b), 0);
	p->a = feed_of(&args.a, TILE_M, ALONG_K_A, MEMBER, a + PARTS * start.x, share.row,
		       stretch.begin / PARTS);
	p->b = feed_of(&args.b, TILE_N, ALONG_K_B, MEMBER, b + PARTS * start.y, share.column,
		       stretch.begin / PARTS);
	p->unfetched = busy ? (stretch.end - stretch.begin) / PARTS : 0;
	p->undone = TEAMS == 1 ? p->unfetched
			       : (min(slice.z * STEP, args.chains.depth) - slice.y * STEP) / PARTS;
	p->side = 0;
	pipeline_fetch(p, &args, false);
	sums_begin(sum, &args, &share, busy && stretch.resume, sums);
	PIPELINE_RUN(p, sum, &args, near, share.row, share.column);
	bool finishes = args.finishes && slice.z == slice.w;

	if (busy)
		sums_end(sum, &args, &share, finishes && args.segments == 1, sums, addend, out);
#if TEAMS > 1
	barrier(CLK_GLOBAL_MEM_FENCE);
	if (finishes && args.segments > 1)
		segments_merge(&args, &share, sums, addend, out);
#endif
	group_finish(finished);
}
