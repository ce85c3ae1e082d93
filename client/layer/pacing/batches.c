#include "layer/pacing/batches.h"

#include "common/base/arith.h"
#include "common/os/clock.h"

#include <stdlib.h>
#include <sys/eventfd.h>

bool device_has_room(const struct device *device, uint64_t ns)
{
	return device->allowance_ns > 0 &&
	       (device->in_flight_ns == 0 || device->in_flight_ns + ns <= device->budget_ns);
}

cl_int batch_event_status(struct batch *batch, cl_event event)
{
	cl_int status = CL_COMPLETE;

	if (event)
		UNLOCKED(batch->queue->device, status = event_status(event));
	batch->has_failed |= status < 0;
	return status;
}

void batch_add(struct batch *batch)
{
	struct queue *queue = batch->queue;

	object_hold(&queue->object);
	if (list_empty(&queue->batches)) {
		list_append(&queue->device->busy_queues, &queue->link);
		queue->moved_ns = clock_now_ns();
	}
	list_append(&queue->batches, &batch->link);
}

void batch_bring_forward(struct batch *batch)
{
	if (!batch->queue->is_out_of_order)
		return;
	list_remove(&batch->link);
	list_prepend(&batch->queue->batches, &batch->link);
}

void batch_grow(struct batch *batch, uint64_t ns)
{
	struct device *device = batch->queue->device;

	batch->expected_ns += ns;
	batch->queue->expected_ns += ns;
	if (batch->is_in_flight) {
		device->in_flight_ns += ns;
		device->allowance_ns -= (int64_t)ns;
	}
}

void batch_start(struct batch *batch)
{
	struct device *device = batch->queue->device;

	batch->is_in_flight = true;
	batch->started_ns = clock_now_ns();
	batch->overdue_ns = batch->started_ns + 3 * device->budget_ns;
	device->in_flight_ns += batch->expected_ns;
	device->allowance_ns -= (int64_t)batch->expected_ns;
}

void batch_land(struct batch *batch)
{
	if (batch->is_in_flight)
		batch->queue->device->in_flight_ns -= batch->expected_ns;
	batch->is_in_flight = false;
}

bool batch_check_over(struct batch *batch)
{
	if (batch->is_over || !batch->is_closed ||
	    batch_event_status(batch, batch->done) > CL_COMPLETE)
		return batch->is_over;
	/* The other thread may have found the same meanwhile. */
	if (!batch->is_over)
		batch->queue->expected_ns -= batch->expected_ns;
	batch->queue->moved_ns = clock_now_ns();
	batch_land(batch);
	return batch->is_over = true;
}

void batch_remove(struct batch *batch)
{
	list_remove(&batch->link);
	if (list_empty(&batch->queue->batches))
		list_remove(&batch->queue->link);
}

void queue_close_batch(struct queue *queue)
{
	struct batch *batch = queue->open;
	cl_event done = NULL;

	if (!batch)
		return;
	queue->open = NULL;
	driver.clEnqueueMarkerWithWaitList(queue->object.handle, 0, NULL, &done);
	driver.clFlush(queue->object.handle);
	pthread_mutex_lock(&queue->device->lock);
	batch->done = done;
	batch->is_closed = true;
	pthread_mutex_unlock(&queue->device->lock);
}

/*
 * A failed batch's events are never released. PoCL uses a failed event for a while after its status
 * shows, with no reference of its own, and nothing tells when it has finished.
 */
void batch_destroy(struct batch *batch)
{
	const cl_event events[] = { batch->ready, batch->gate, batch->done, batch->stand_in };

	LIST_EACH_OF(struct sample, sample, &batch->samples) {
		if (!batch->has_failed)
			event_release(sample->event);
		free(sample);
	}
	for (size_t i = 0; i < COUNT_OF(events) && !batch->has_failed; i++)
		event_release(events[i]);
	object_drop(&batch->queue->object);
	free(batch);
}

void device_wake(const struct device *device)
{
	eventfd_write(device->wake_fd, 1);
}
