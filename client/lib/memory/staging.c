#include "lib/memory/staging.h"

#include "common/base/arith.h"
#include "common/base/error.h"
#include "common/base/huge_pages.h"
#include "common/os/clock.h"
#include "common/os/parallel.h"
#include "common/shapes/tensor.h"

#include <stdlib.h>
#include <unistd.h>

#define LEAST_BLOCK_BYTES (UINT64_C(256) << 10)
#define MOST_SHARED_BLOCK_BYTES (UINT64_C(256) << 20)
/* So much is kept for good. More is kept until a sweep finds it unused since the one before. */
#define ALWAYS_KEPT_BYTES (UINT64_C(32) << 20)
#define SWEEP_NS (3 * NS_PER_S)
#define KEPT_SHARE_OF_MEMORY 8
/* Small jobs do not keep a block alive that is over this many times their size. */
#define MOST_EXCESS 16

struct block {
	struct list link;
	struct clq_buffer *buffer;
	uint64_t used_bytes;
	uint64_t session; /* the channel's when the block was made */
	bool was_used;	  /* since the last sweep */
};

#define BLOCK_OF(at) LIST_ENTRY_OF(at, struct block, link)

static bool is_idle(const struct block *block)
{
	return block->buffer->references == 1;
}

static void block_drop(struct staging *staging, struct block *block)
{
	staging->bytes -= block->buffer->bytes;
	shared_release(block->buffer);
	list_remove(&block->link);
	free(block);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it does not see that a dropped block leaves the list */
static void blocks_sweep(struct task *task)
{
	struct staging *staging = LIST_ENTRY_OF(task, struct staging, sweep);

	LIST_EACH(at, &staging->blocks) {
		struct block *block = BLOCK_OF(at);

		if (is_idle(block) && !block->was_used)
			block_drop(staging, block);
		else
			block->was_used = !is_idle(block);
	}
	staging->sweep_is_due = false;
	staging_trim(staging);
}

void staging_init(struct staging *staging, struct shared_memory *memory)
{
	uint64_t host_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();

	*staging = (struct staging){ .memory = memory,
				     .most_kept_bytes = host_bytes / KEPT_SHARE_OF_MEMORY,
				     .sweep.finish = blocks_sweep };
	list_init(&staging->blocks);
}

void staging_fini(struct staging *staging)
{
	LIST_EACH(at, &staging->blocks)
		free(BLOCK_OF(at));
}

void staging_trim(struct staging *staging)
{
	uint64_t most_bytes;

	if (staging->bytes > ALWAYS_KEPT_BYTES && !staging->sweep_is_due) {
		staging->sweep.due_ns = clock_now_ns() + SWEEP_NS;
		staging->sweep_is_due = tasks_add(staging->memory->tasks, &staging->sweep);
	}
	most_bytes = staging->sweep_is_due ? staging->most_kept_bytes : ALWAYS_KEPT_BYTES;
	LIST_EACH(at, &staging->blocks)
		if (staging->bytes > most_bytes && is_idle(BLOCK_OF(at)))
			block_drop(staging, BLOCK_OF(at));
}

static struct block *block_find(struct staging *staging, uint64_t bytes)
{
	LIST_EACH(at, &staging->blocks) {
		struct block *block = BLOCK_OF(at);
		uint64_t size = block->buffer->bytes;

		/* The worker of a daemon that has just died may still be writing to it. */
		if (block->session != staging->memory->channel->session) {
			block_drop(staging, block);
			continue;
		}
		if (is_idle(block))
			block->used_bytes = 0;
		if (bytes <= size - block->used_bytes &&
		    (!is_idle(block) || size <= ALWAYS_KEPT_BYTES || size / MOST_EXCESS <= bytes))
			return block;
	}
	return NULL;
}

/* A new block replaces the idle ones that are too small, and is a little larger than any. */
static int block_add(struct staging *staging, uint64_t bytes, struct block **out,
		     struct clq_error *err)
{
	struct block *block = calloc(1, sizeof(*block));
	uint64_t size = bytes, busy_bytes = 0;
	int rc;

	if (!block)
		return error_set(err, CLQ_ENOMEM, "no memory for a job");
	LIST_EACH(at, &staging->blocks) {
		uint64_t old = BLOCK_OF(at)->buffer->bytes;

		if (!is_idle(BLOCK_OF(at))) {
			busy_bytes += old;
		} else if (old < bytes) {
			size = MAX(size, MIN(old + old / 4, staging->most_kept_bytes));
			block_drop(staging, BLOCK_OF(at));
		}
	}
	/* Blocks also grow with the backlog of jobs, which keeps their number small. */
	size = MAX(size, MIN(LEAST_BLOCK_BYTES + busy_bytes / 2, MOST_SHARED_BLOCK_BYTES));
	rc = shared_create(staging->memory, size, &block->buffer, err);
	if (rc) {
		free(block);
		return rc;
	}
	block->session = staging->memory->channel->session;
	list_append(&staging->blocks, &block->link);
	staging->bytes += size;
	*out = block;
	return 0;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

int staging_take(struct staging *staging, uint64_t bytes, struct clq_buffer **buffer,
		 uint64_t *offset_bytes, struct clq_error *err)
{
	struct block *block = block_find(staging, bytes);
	int rc = block ? 0 : block_add(staging, bytes, &block, err);

	if (rc)
		return rc;
	*buffer = shared_retain(block->buffer);
	*offset_bytes = block->used_bytes;
	block->used_bytes += bytes;
	block->was_used = true;
	return 0;
}

struct new_memory {
	char *start;
	size_t bytes;
};

static void page_populate(void *subject, uint64_t page)
{
	const struct new_memory *memory = subject;

	huge_pages_ask(memory->start, memory->bytes, page * HUGE_PAGE_BYTES,
		       (page + 1) * HUGE_PAGE_BYTES);
}

void staging_populate(const char *base, const struct wire_tensor *view)
{
	struct span span = tensor_span(view);
	struct new_memory memory = { (char *)base + span.begin, (size_t)(span.end - span.begin) };
	uint64_t pages = memory.bytes / HUGE_PAGE_BYTES;

	parallel_run(page_populate, &memory, pages, parallel_threads(pages));
}
