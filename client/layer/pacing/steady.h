/*
 * What a launch gains once its slices take as long as predicted. The slicer keeps a margin for
 * uneven work, which a steady launch takes back. And nobody knows how many groups of a foreign
 * kernel run at once, so it then keeps to the size that has wasted least on a part-filled last
 * wave.
 */
#ifndef LAYER_PACING_STEADY_H
#define LAYER_PACING_STEADY_H

#include "common/slicer/slicer.h"

/* All zeros is the start. */
struct steadiness {
	unsigned slices; /* in a row, that took as long as predicted */
	uint64_t best_tiles;
	double best_ns_per_tile;
};

/* These stand in for slicer_next and pace_learn. */
struct slice steady_next(const struct steadiness *steadiness, struct grid grid,
			 const struct cursor *cursor, const struct pace *pace, uint64_t budget_ns);
void steady_learn(struct steadiness *steadiness, struct pace *pace, const struct slice *slice,
		  struct timing timing, uint64_t budget_ns);

#endif
