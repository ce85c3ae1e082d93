/* Builds the walks and sweeps of kernels/args.h. */
#ifndef OPS_WALK_H
#define OPS_WALK_H

#include "kernels/args.h"

/* Adds an axis slower than those so far, and joins it to the last where the strides allow. */
void walk_add(struct walk *walk, uint32_t length, uint32_t stride0, uint32_t stride1,
	      uint32_t stride2);

uint32_t walk_count(const struct walk *walk);

/* The length of its fastest axis. */
uint32_t walk_run(const struct walk *walk);

/* Lays the walk out in rows of that many columns, a divisor of walk_run. */
void sweep_init(struct sweep *sweep, const struct walk *walk, uint32_t columns);

/* A row has a fixed cost for each item that works on it, so an item takes several columns. */
#define COLUMNS_PER_ITEM 4

/* Cuts it into tiles of about that many elements, per_item of a row to an item. Returns how many.
 */
uint64_t sweep_tile(struct sweep *sweep, uint32_t local_size, uint32_t elements, uint32_t per_item);

#endif
