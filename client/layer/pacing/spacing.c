#include "layer/pacing/spacing.h"

#include "common/base/arith.h"
#include "common/os/clock.h"
#include "layer/pacing/batches.h"

#define PATIENCE_NS NS_PER_MS
/* About what it takes to pass a gate. A burst of so many guesses goes without pauses. */
#define SPACE_NS (200 * NS_PER_US)
#define BURST 10
/* Pauses would not help a queue that has stood still for a budget and this much more. */
#define STALL_NS (50 * NS_PER_MS)

uint64_t spacing_patience_end_ns(const struct queue *queue, const struct forecast *forecast)
{
	return forecast->is_guess && !queue->is_gated ? clock_now_ns() + PATIENCE_NS : 0;
}

uint64_t spacing_pause_ns(struct queue *queue, const struct forecast *forecast)
{
	if (!forecast->is_guess || queue->device->runs_in_caller)
		return 0;
	uint64_t now_ns = clock_now_ns();

	if (now_ns > queue->moved_ns + queue->device->budget_ns + STALL_NS)
		return 0;
	queue->spaced_ns = MIN(MAX(queue->spaced_ns, now_ns - BURST * SPACE_NS), now_ns) + SPACE_NS;
	if (queue->spaced_ns <= now_ns)
		return 0;
	device_wake(queue->device);
	return queue->spaced_ns - now_ns;
}

void spacing_pause(uint64_t ns)
{
	struct timespec time = timespec_from_ns(ns);

	if (ns)
		nanosleep(&time, NULL);
}
