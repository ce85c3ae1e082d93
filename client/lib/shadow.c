#include "lib/shadow.h"

#include "lib/buffer.h"
#include "lib/conn.h"

#define LEAST_BLOCK_BYTES (UINT64_C(256) << 10)
/* The pool holds on to no larger block, so that an idle connection costs little. */
#define MOST_KEPT_BYTES (UINT64_C(256) << 20)

int shadow_take(struct clq_conn *conn, uint64_t bytes, struct clq_buffer **block,
		uint64_t *offset_bytes, struct clq_error *err)
{
	struct shadow_pool *pool = &conn->shadows;
	uint64_t size;
	int rc;

	if (pool->block && pool->block->references == 1)
		pool->used_bytes = 0;
	/* The worker of a daemon that has just died may still be writing to the old block. */
	if (pool->block && pool->session == conn->uplink.session &&
	    bytes <= pool->block->bytes - pool->used_bytes) {
		*block = shared_retain(pool->block);
		*offset_bytes = pool->used_bytes;
		pool->used_bytes += bytes;
		return 0;
	}
	shared_release(pool->block);
	pool->block = NULL;

	/* Blocks grow with the backlog, which keeps their number small. */
	size = LEAST_BLOCK_BYTES + pool->live_bytes / 2;
	size = size < MOST_KEPT_BYTES ? size : MOST_KEPT_BYTES;
	rc = shared_create(conn, bytes > size ? bytes : size, block, err);
	if (rc)
		return rc;
	(*block)->tally = &pool->live_bytes;
	pool->live_bytes += (*block)->bytes;
	*offset_bytes = 0;
	if (bytes <= MOST_KEPT_BYTES)
		*pool = (struct shadow_pool){ shared_retain(*block), bytes, pool->live_bytes,
					      conn->uplink.session };
	return 0;
}
