/* The known-answer test of a variant: a small op of the same kind, and its right result. */
#ifndef OPS_PROBE_H
#define OPS_PROBE_H

#include "ops/op.h"

struct probe {
	struct wire_op op;
	void *memory[WIRE_SLOTS]; /* each tensor is dense at the start of its own */
	struct probe_inputs inputs;
};

int probe_init(struct probe *probe, const struct wire_op *like, const struct variant *variant,
	       struct clq_error *err);
void probe_fini(struct probe *probe);

/* Compares the output with the right one. CLQ_EBUILD names the first wrong element. */
int probe_check(const struct probe *probe, struct clq_error *err);

#endif
