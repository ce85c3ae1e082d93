/*
 * Staging memory holds the copies of tensors that are in no buffer. Jobs take it from common
 * blocks, so that thousands of them need only a few descriptors. Blocks are reused, because a fresh
 * one is many times slower to fill, and the worker has to map and pin it. Those that stay idle are
 * given back.
 */
#ifndef LIB_MEMORY_STAGING_H
#define LIB_MEMORY_STAGING_H

#include "lib/memory/shared.h"

#define STAGING_ALIGNMENT 256

struct staging {
	struct shared_memory *memory;
	struct list blocks;
	uint64_t bytes; /* of all the blocks */
	uint64_t most_kept_bytes;
	struct task sweep;
	bool sweep_is_due;
};

void staging_init(struct staging *staging, struct shared_memory *memory);

/* Leaves the blocks' buffers to shared_free_all. */
void staging_fini(struct staging *staging);

/* Gives a reference to a buffer, and where in it the bytes lie. Their contents are arbitrary. */
int staging_take(struct staging *staging, uint64_t bytes, struct clq_buffer **buffer,
		 uint64_t *offset_bytes, struct clq_error *err);

/* Gives huge pages to a view in a new block, in a few threads. It needs no lock. */
void staging_populate(const char *base, const struct wire_tensor *view);

/* Call it after releasing such a reference. It gives back what may not be kept. */
void staging_trim(struct staging *staging);

#endif
