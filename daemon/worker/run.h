/* A plan in progress: panel by panel and phase by phase, with the device arrays that it holds. */
#ifndef WORKER_RUN_H
#define WORKER_RUN_H

#include "worker/errands.h"
#include "worker/holds.h"

struct run {
	/* The caller fills in these, and calls run_begin. */
	struct plan plan;
	const struct known_variant *kernels;
	const struct mapping *host[WIRE_SLOTS];
	uint64_t job;
	uint32_t uid;
	struct holds *holds; /* not NULL: where the output of its one panel may stay */
	bool overlaps;	     /* it may have errands; cleared, it ends those that it has at once */

	uint64_t panel_index;
	uint64_t safe_index; /* the outputs of the panels before this one are with the host */
	struct panel panel;
	struct array *arrays[PLAN_ARRAYS];
	bool equipped; /* the panel has its arrays */
	uint32_t phase_index;
	uint64_t loops_done;
	double weight, done_weight;
	struct stage stage;
	struct errands errands;
	bool looked_ahead;
	uint64_t sent_index; /* what safe_index will be once the errands are done */
};

void run_begin(struct run *run, uint64_t panel_index);

/* Gives its arrays back, whether or not it has ended. */
void run_end(struct run *run, struct engine *engine);

bool run_has_ended(const struct run *run);

/* Marks the held outputs that must reach the host first. Returns whether there are any. */
bool run_mark_overlaps(struct run *run);

/* Gets ready for the next slice, with no command. May return NOT_YET. */
int run_prepare(struct run *run, struct engine *engine, struct clq_error *err);

/* Starts a slice or waits for one, after run_prepare has returned 0. */
int run_step(struct run *run, struct engine *engine, struct clq_error *err);

double run_progress(const struct run *run, const struct engine *engine);

#endif
