/*
 * A batch is the commands that have been sent to one queue and not yet waited for. A driver may
 * submit them as one, so together they keep to half a budget, or else there is only one. With a
 * doubted rate among them they keep to a quarter, and so bear a fourfold slowdown. Waiting
 * for the batch also learns and records how long each took.
 *
 * Timing a kernel doubles the cost of its launch. So once a batch has timed one of a class, more of
 * that class are sent untimed, and are reported together as one slice. So is a short kernel of
 * another known class, where timing it would mean a wait.
 */
#ifndef WORKER_EXEC_BATCH_H
#define WORKER_EXEC_BATCH_H

#include "common/slicer/classes.h"
#include "worker/cl/queues.h"
#include "worker/memory/staging_area.h"

#define BATCH_COMMANDS 16

/* The terms of the current turn, and its commands so far. */
struct turn {
	struct worker_turn terms;
	uint32_t slice_count;
	struct worker_slice slices[TURN_SLICES];
};

/* The caller fills in the first block. */
struct batch_entry {
	const char *name;
	uint64_t class_key; /* 0 for a command that is never cut, and takes next to no time */
	struct slice slice;
	bool is_doubted;   /* its rate is old, or was measured on other parameters */
	bool is_own_phase; /* it is a whole phase of one of clq's own kernels */

	struct sent_command sent;
	struct worker_slice *record;
};

/* The caller fills in the first block, and zeros the rest. */
struct batch {
	struct queues *queues;
	struct slice_classes *classes;
	struct turn *turn;
	struct staging *staging;
	bool in_background; /* it uses the queue for transfers that overlap kernels */

	struct batch_entry entries[BATCH_COMMANDS];
	uint32_t count, untimed; /* the untimed kernels were sent after all of the entries */
	uint64_t predicted_ns;	 /* for all of them; an unpredictable one counts as a budget */
	uint64_t untimed_ns;	 /* the sum of the untimed kernels' own predictions */
	uint64_t excess_ns; /* by how much, on average, the last ones passed theirs; at first 0 */
	/* How often they have passed them by a quarter budget. Then every class is timed again. */
	uint64_t surprises;
	bool has_kernel, has_doubt;
	uint64_t waits;	    /* how often the batch has been waited for while it had commands */
	uint64_t kernel_ns; /* the time of the kernels since the caller last cleared this */
};

/* Says whether the command may be added now. If not, wait for the batch first. */
bool batch_admits(const struct batch *batch, enum slice_kind kind, const struct batch_entry *entry);

int batch_add(struct batch *batch, const struct command *command, const struct batch_entry *entry,
	      struct clq_error *err);

/* Unless it returns CLQ_EDEVICE, nothing is left running, even after a failure. */
int batch_wait(struct batch *batch, struct clq_error *err);

/* Returns what `waits` will be once the commands added so far have been waited for. */
static inline uint64_t batch_mark(const struct batch *batch)
{
	return batch->waits + (batch->count > 0);
}

/* Waits for the batch, and fails as queues_count_check unless every kernel so far has finished. */
int batch_check(struct batch *batch, struct clq_error *err);

#endif
