#include "worker/holds.h"

#include <string.h>

/* Of the memory limit, for one job. */
#define MOST_HELD_SHARE 4

static void held_release(struct holds *holds, struct pool *pool, struct held *held, bool delivered)
{
	struct array *array = held->array;

	array->dirty = false;
	array->filled = delivered;
	holds->bytes -= array->bytes;
	pool->reserved_bytes -= array->bytes;
	pool_give_back(pool, array);
	*held = holds->items[--holds->count];
}

bool holds_add(struct holds *holds, struct pool *pool, const struct held *held,
	       const struct content *content)
{
	uint64_t bytes = held->array->bytes;

	for (uint32_t i = holds->count; i-- > 0;)
		if (content_equal(&holds->items[i].array->content, content))
			held_release(holds, pool, &holds->items[i], false);
	if (holds->count == MOST_HELD || holds->bytes + bytes > pool->limit_bytes / MOST_HELD_SHARE)
		return false;
	pool_write(pool, held->array, content);
	held->array->dirty = true;
	holds->items[holds->count++] = *held;
	holds->bytes += bytes;
	pool->reserved_bytes += bytes;
	return true;
}

bool holds_mark_overlaps(struct holds *holds, const struct content *content)
{
	bool any = false;

	for (struct held *held = holds->items; held < holds->items + holds->count; held++) {
		held->due |= content_overlaps(&held->array->content, content) &&
			     !content_equal(&held->array->content, content);
		any |= held->due;
	}
	return any;
}

void holds_mark_all(struct holds *holds, bool intermediates_too)
{
	for (struct held *held = holds->items; held < holds->items + holds->count; held++)
		held->due |= intermediates_too || !held->intermediate;
}

static struct held *due_find(struct holds *holds)
{
	for (struct held *held = holds->items; held < holds->items + holds->count; held++)
		if (held->due)
			return held;
	return NULL;
}

static void stage_set(struct holds *holds, struct held *held)
{
	holds->sending = held;
	memset(&holds->phase, 0, sizeof(holds->phase));
	holds->phase.kind = PHASE_DOWNLOAD;
	holds->phase.args.region = held->region;
	holds->stage = (struct stage){ .phase = &holds->phase,
				       .host = held->host,
				       .arrays = { held->array } };
}

int holds_step(struct holds *holds, struct engine *engine, bool *ended, struct clq_error *err)
{
	struct held *due = due_find(holds);
	int rc;

	if (!due) {
		rc = batch_check(&engine->batch, err);
		*ended = !rc;
		return rc;
	}
	if (!holds->stage.phase)
		stage_set(holds, due);
	rc = stage_step(&holds->stage, engine, err);
	*ended = false;
	if (rc || !holds->stage.swept)
		return rc;
	held_release(holds, &engine->pool, holds->sending, true);
	holds->stage.phase = NULL;
	*ended = !due_find(holds);
	return 0;
}

uint64_t holds_unsent_bytes(const struct holds *holds)
{
	const struct held *sent = holds->stage.phase && holds->stage.swept ? holds->sending : NULL;
	uint64_t bytes = 0;

	for (const struct held *held = holds->items; held < holds->items + holds->count; held++)
		if (held->due && held != sent)
			bytes += region_bytes(&held->region);
	return bytes;
}

void holds_clear(struct holds *holds, struct pool *pool)
{
	while (holds->count)
		held_release(holds, pool, holds->items, false);
	holds->stage.phase = NULL;
}
