/*
 * The order of work in factoring and solving. Leaves make up a block, and blocks a slab, which is
 * as many columns as the device holds at once. Each element goes through the same arithmetic
 * whatever the slabs are, so the bits do not depend on the memory.
 */
#ifndef OPS_SOLVE_STAGES_H
#define OPS_SOLVE_STAGES_H

#include "ops/solve/phases.h"

/* The columns in a block, which is the depth of the large products. */
int64_t block_columns(const struct system *system);

/* These are the op_ops of the same names. The plan's last axis gives a slab's columns. */
uint64_t solve_stages(const struct plan *plan);
void solve_lay_out(const struct plan *plan, struct panel *panel);

#endif
