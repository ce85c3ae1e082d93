/*
 * Transfers that go on beside a panel's kernels, on a queue of their own: the last panel's output
 * and the next one's inputs. They use memory that no job has reserved, and are not run without.
 */
#ifndef WORKER_ERRANDS_H
#define WORKER_ERRANDS_H

#include "worker/stage.h"

#define MOST_ERRANDS (WIRE_OUT + 1)

struct errand {
	struct phase phase;
	struct stage stage;
	struct content content;
	uint64_t after; /* until the main batch has landed so often, kernels may use its array */
};

/* All zeros has none. */
struct errands {
	struct errand items[MOST_ERRANDS];
	uint32_t count;
};

/* Whether the transfer can be an errand, with an array of that size. */
bool errands_accept(const struct errands *errands, const struct pool *pool,
		    const struct phase *phase, const struct mapping *host, uint64_t bytes);

/* Takes over the caller's use of the array. A download's kernels must have been checked. */
void errands_add(struct errands *errands, struct engine *engine, const struct phase *phase,
		 const struct mapping *host, struct array *array, const struct content *content);

/* Starts a slice beside the kernel in flight, or waits for both. NOT_YET: it did neither. */
int errands_accompany(struct errands *errands, struct engine *engine, struct clq_error *err);

/* Takes a step towards having none left. */
int errands_hurry(struct errands *errands, struct engine *engine, struct clq_error *err);

bool errands_have_download(const struct errands *errands);

/* Abandons them. Nothing may be in flight. */
void errands_clear(struct errands *errands, struct pool *pool);

#endif
