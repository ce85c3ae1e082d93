/* A job's outputs that are only on the device so far, and their way to the host. */
#ifndef WORKER_HOLDS_H
#define WORKER_HOLDS_H

#include "worker/stage.h"

#define MOST_HELD 64

struct held {
	struct array *array;
	const struct mapping *host;
	struct region region;
	bool intermediate; /* the host needs it only for a checkpoint, or for another view of it */
	bool due;
};

/* All zeros holds nothing. What it holds counts as reserved in the pool. */
struct holds {
	struct held items[MOST_HELD];
	uint32_t count;
	uint64_t bytes;

	struct held *sending;
	struct phase phase;
	struct stage stage;
};

/* Takes over the caller's use of the array, which now has content. False if there is no room. */
bool holds_add(struct holds *holds, struct pool *pool, const struct held *held,
	       const struct content *content);

/* Marks as due what overlaps content without being it. Returns whether there was any. */
bool holds_mark_overlaps(struct holds *holds, const struct content *content);

void holds_mark_all(struct holds *holds, bool intermediates_too);

/*
 * Takes one step in downloading what is due, and sets *ended after the last. By then every kernel
 * so far is known to have run, even if nothing was due.
 */
int holds_step(struct holds *holds, struct engine *engine, bool *ended, struct clq_error *err);

/* Of the outputs that are due, and whose last slice has not been sent. */
uint64_t holds_unsent_bytes(const struct holds *holds);

/* Abandons all of it. */
void holds_clear(struct holds *holds, struct pool *pool);

#endif
