#include "layer/pacing/steady.h"

#include "common/base/arith.h"
#include "common/os/clock.h"

#include <math.h>

#define STEADY_ERROR 0.1
#define STRETCH 1.25
/* Slices grow after so many steady ones, and settle on a size after so many. */
#define SLICES_TO_STRETCH 8
#define SLICES_TO_SETTLE 16
/* The device idles about this long between slices. */
#define GAP_NS (30 * NS_PER_US)

static uint64_t aim_ns(const struct steadiness *steadiness, uint64_t budget_ns)
{
	return steadiness->slices < SLICES_TO_STRETCH ? budget_ns
						      : (uint64_t)((double)budget_ns * STRETCH);
}

struct slice steady_next(const struct steadiness *steadiness, struct grid grid,
			 const struct cursor *cursor, const struct pace *pace, uint64_t budget_ns)
{
	if (steadiness->slices >= SLICES_TO_SETTLE)
		grid.most_tiles = MIN(grid.most_tiles, steadiness->best_tiles);
	return slicer_next(&grid, cursor, pace, aim_ns(steadiness, budget_ns));
}

void steady_learn(struct steadiness *steadiness, struct pace *pace, const struct slice *slice,
		  struct timing timing, uint64_t budget_ns)
{
	double error = fabs((double)slice->predicted_ns / (double)MAX(timing.ns, 1) - 1);
	double ns_per_tile = (double)(timing.ns + GAP_NS) / (double)slice->tiles;

	pace_learn(pace, slice, timing, aim_ns(steadiness, budget_ns));
	if (!slice->uneven || error >= STEADY_ERROR || timing.ns <= budget_ns / 4) {
		steadiness->slices = 0;
	} else if (++steadiness->slices == 1 || ns_per_tile < steadiness->best_ns_per_tile) {
		steadiness->best_tiles = slice->tiles;
		steadiness->best_ns_per_tile = ns_per_tile;
	}
}
