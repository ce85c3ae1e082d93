/*
 * Reduces blocks of neighbouring elements to a state each. A team of TEAM items shares a block:
 * element i goes to lane i % (TEAM * VECTOR), and the lanes merge in a fixed tree.
 * A unit is a block, a tile is args.rounds units per team, and there is one step.
 */
#define TEAMS (LOCAL / TEAM)

/* Swizzles, because Oclgrind cannot check (lanes)(x.odd, x.odd) for uninitialised values. */
#if VECTOR == 4
#define EVEN_TWICE s0202
#define ODD_TWICE s1313
#elif VECTOR == 16
#define EVEN_TWICE s02468ace02468ace
#define ODD_TWICE s13579bdf13579bdf
#endif

INLINE lanes lane_numbers(void)
{
	real numbers[VECTOR];

	UNROLL
	for (uint i = 0; i < VECTOR; i++)
		numbers[i] = i;
	return lanes_load(numbers);
}

INLINE void block_add(struct state *state, global const stored *x, uint start, uint length,
		      uint map)
{
	uint at = ITEM % TEAM * VECTOR, seen = 0;

#pragma unroll 4
	for (; at + VECTOR <= length; at += TEAM * VECTOR, seen++)
		state_add(state, value_load(x, start + at), seen, lane_numbers() + (real)at, map);
	if (at < length) {
		struct state more = *state;

		state_add(&more, value_load_some(x, start + at, length - at), seen,
			  lane_numbers() + (real)at, map);
		EACH_FIELD(f)
			S(f) = lane_numbers() < (real)(length - at) ? more.field[f] : S(f);
	}
}

/* Leaves the merger of all lanes in the first. */
INLINE void lanes_merge(struct state *state)
{
#if VECTOR > 1
	for (uint width = VECTOR; width > 1; width /= 2) {
		struct state odd;

		EACH_FIELD(f) {
			odd.field[f] = S(f).ODD_TWICE;
			S(f) = S(f).EVEN_TWICE;
		}
		state_merge(state, &odd);
	}
#endif
}

/* Leaves the merger of the team's first lanes with its first item. */
INLINE void team_merge(struct state *state, local real *board)
{
	for (uint apart = TEAM / 2; apart > 0; apart /= 2) {
		struct state other;

		EACH_FIELD(f)
			board[f * LOCAL + ITEM] = S(f).x;
		barrier(CLK_LOCAL_MEM_FENCE);
		EACH_FIELD(f)
			other.field[f] = board[f * LOCAL + (ITEM ^ apart)];
		barrier(CLK_LOCAL_MEM_FENCE);
		state_merge(state, &other);
	}
}

KERNEL reduce_rows(SLICE, const struct partial_args args, global const stored *restrict x,
		   global real *restrict states)
{
#if TEAM > 1
	local real board[FIELDS * LOCAL];
#endif
	if (WARMING_UP)
		return;
	for (uint round = 0;
	     round < args.rounds && (TILE * args.rounds + round) * TEAMS < args.units; round++) {
		uint unit = (TILE * args.rounds + round) * TEAMS + ITEM / TEAM;
		uint first = unit % args.blocks * args.block;
		uint length = unit < args.units ? min(args.block, args.length - first) : 0;
		struct state state;

		state_clear(&state);
		block_add(&state, x, unit / args.blocks * args.length + first, length, args.map);
		lanes_merge(&state);
#if TEAM > 1
		team_merge(&state, board);
#endif
		if (length && ITEM % TEAM == 0)
			state_store(&state, states, args.states, unit, 1);
	}
	group_finish(finished);
}
