/* A phase in progress: it runs slice by slice, at the pace of its class. */
#ifndef WORKER_STAGE_H
#define WORKER_STAGE_H

#include "worker/engine.h"

/* The caller fills in the first block, and zeros the rest. */
struct stage {
	const struct phase *phase;
	const struct program *program; /* of a kernel */
	const struct mapping *host;    /* of a transfer */
	struct array *arrays[KERNEL_ARRAYS];

	bool checked, begun, swept, ended;
	bool staged;
	struct grid grid;
	struct cursor cursor;
	uint64_t class_key;
};

/* Runs the next slice, and describes it in *record. */
int stage_slice(struct stage *stage, struct engine *engine, uint64_t budget_ns,
		struct worker_slice *record, struct clq_error *err);

/* A rough measure of a phase's time against others', for progress. */
double phase_weight(const struct phase *phase, const struct device_caps *caps);

#endif
