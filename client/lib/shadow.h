/*
 * Shared memory that stands in for the caller's own. Jobs take it from common blocks, so that
 * thousands of them need only a few descriptors, and a loop of calls reuses pages already mapped.
 */
#ifndef LIB_SHADOW_H
#define LIB_SHADOW_H

#include <clq.h>

#define SHADOW_ALIGNMENT 256

struct shadow_pool {
	struct clq_buffer *block; /* the one being handed out, or NULL */
	uint64_t used_bytes;	  /* of that block */
	uint64_t live_bytes;	  /* of all blocks */
	uint64_t session;	  /* the uplink's when the block was made */
};

/* Yields a reference to a block, and where in it the bytes lie. Their contents are arbitrary. */
int shadow_take(struct clq_conn *conn, uint64_t bytes, struct clq_buffer **block,
		uint64_t *offset_bytes, struct clq_error *err);

#endif
