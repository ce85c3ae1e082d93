#include "layer/pacing/submit.h"

#include "common/base/arith.h"
#include "common/os/clock.h"
#include "layer/base/memory.h"
#include "layer/pacing/batches.h"
#include "layer/pacing/spacing.h"
#include "layer/pacing/tasks.h"

/* A driver that has not answered an enqueue by then is waiting for the gate. */
#define REFUSAL_NS (100 * NS_PER_MS)
#define ROOM_POLL_NS (20 * NS_PER_US)

/* With two batches in flight the device never runs dry, and together they keep to the budget. */
bool forecast_is_short(const struct forecast *forecast, const struct device *device)
{
	return forecast->ns <= device->budget_ns / 2;
}

/* The queue's own total counts too, as its batches may all be waiting to start together. */
static bool may_pass(const struct queue *queue, uint64_t ns)
{
	const struct device *device = queue->device;

	return !device->has_waiting && !device->must_rest && device_has_room(device, ns) &&
	       queue->expected_ns + ns <= device->budget_ns;
}

/* A batch in flight counts whole until it is over, so it is kept shorter than one behind a gate. */
static bool may_join(const struct batch *batch, uint64_t ns, bool is_guess)
{
	uint64_t budget_ns = batch->queue->device->budget_ns;

	if (!batch->started_ns)
		return batch->expected_ns + ns <= budget_ns / 2;
	return !is_guess && batch->expected_ns + ns <= budget_ns / 4 && batch->is_in_flight &&
	       may_pass(batch->queue, ns);
}

/* A gate is costly, so the program's thread looks for ends that the device's has yet to see. */
static void queue_catch_up(struct queue *queue)
{
	queue->readers++;
	for (struct list *link = queue->batches.next; link != &queue->batches; link = link->next) {
		struct batch *batch = BATCH_OF(link);

		if (batch->gate || !batch_check_over(batch))
			break;
	}
	queue->readers--;
}

static struct batch *batch_create(struct queue *queue, const struct forecast *forecast)
{
	struct batch *batch = memory_zeroed(sizeof(*batch));

	*batch = (struct batch){ .queue = queue, .is_guess = forecast->is_guess };
	list_init(&batch->samples);
	return batch;
}

/* In an out-of-order queue a marker may wait for all earlier commands, so a tiny fill serves. */
cl_int submit_nothing(const void *argument, const struct order *order)
{
	struct queue *queue = (struct queue *)argument;
	cl_int code = CL_SUCCESS, zero = 0;

	if (!queue->is_out_of_order)
		return driver.clEnqueueMarkerWithWaitList(order->queue, ORDER_TAIL(order));
	if (!queue->scratch)
		queue->scratch = driver.clCreateBuffer(queue->context, CL_MEM_READ_WRITE,
						       sizeof(zero), NULL, &code);
	return code ? code
		    : driver.clEnqueueFillBuffer(order->queue, queue->scratch, &zero, sizeof(zero),
						 0, sizeof(zero), ORDER_TAIL(order));
}

/* Adds the batch behind a gate, of which the caller gets a reference. Frees it on failure. */
static cl_int batch_add_gated(struct batch *batch, const struct order *order, uint64_t ns,
			      cl_event *gate)
{
	struct queue *queue = batch->queue;
	cl_int code = submit_nothing(queue, &(struct order){ order->queue, order->wait_count,
							     order->waits, &batch->ready });

	if (!code)
		*gate = batch->gate = driver.clCreateUserEvent(queue->context, &code);
	if (code) {
		event_release(batch->ready);
		free(batch);
		return code;
	}
	queue->is_gated = true;
	driver.clRetainEvent(*gate);
	driver.clFlush(order->queue);
	pthread_mutex_lock(&queue->device->lock);
	batch_add(batch);
	batch_grow(batch, ns);
	pthread_mutex_unlock(&queue->device->lock);
	device_wake(queue->device);
	return CL_SUCCESS;
}

/* gate may be NULL. It is released. */
static cl_int command_enqueue(const struct command *command, const struct device *device,
			      cl_event gate, cl_event *event)
{
	struct order order = command->order;
	cl_event *waits = NULL;
	cl_int code = CL_SUCCESS;

	order.event = event;
	if (gate && device->runs_in_caller) {
		code = driver.clWaitForEvents(1, &gate);
	} else if (gate) {
		waits = memory_zeroed((order.wait_count + 1) * sizeof(*waits));
		for (cl_uint i = 0; i < order.wait_count; i++)
			waits[i] = order.waits[i];
		waits[order.wait_count++] = gate;
		order.waits = waits;
	}
	if (!code)
		code = command->enqueue(command->arguments, &order);
	event_release(gate);
	free(waits);
	return code;
}

/* Adds the batch with no gate, if there is room for it. */
static bool batch_add_passing(struct batch *batch, uint64_t ns)
{
	struct queue *queue = batch->queue;
	struct device *device = queue->device;
	bool has_room;

	pthread_mutex_lock(&device->lock);
	if (!may_pass(queue, ns))
		queue_catch_up(queue);
	has_room = may_pass(queue, ns);
	if (has_room) {
		queue->is_gated = false;
		/* With any queue busy, the thread looks again soon by itself. */
		if (list_empty(&device->busy_queues))
			device_wake(device);
		batch_add(batch);
		batch_bring_forward(batch);
		batch_grow(batch, ns);
		batch_start(batch);
	}
	pthread_mutex_unlock(&device->lock);
	return has_room;
}

static bool batch_add_patiently(struct batch *batch, uint64_t ns, const struct forecast *forecast)
{
	uint64_t end_ns = spacing_patience_end_ns(batch->queue, forecast);

	while (!batch_add_passing(batch, ns)) {
		if (clock_now_ns() >= end_ns)
			return false;
		spacing_pause(ROOM_POLL_NS);
	}
	return true;
}

/* Finds or makes the batch for a command of this length, and counts the command in it. */
static cl_int batch_take(struct queue *queue, const struct order *order, uint64_t ns,
			 const struct work *work, const struct forecast *forecast,
			 struct batch **batch, cl_event *gate)
{
	struct device *device = queue->device;
	/* A guess that is too small to cut needs a gate only if it may start after the turn. */
	bool may_go_at_once = forecast_is_short(forecast, device) ||
			      (forecast->is_guess && work->is_smallest && !order->wait_count &&
			       !user_events_are_unset());
	bool joins;

	pthread_mutex_lock(&device->lock);
	joins = queue->open && may_join(queue->open, ns, forecast->is_guess);
	if (joins) {
		batch_grow(*batch = queue->open, ns);
		queue->open->is_guess |= forecast->is_guess;
	}
	pthread_mutex_unlock(&device->lock);
	if (joins)
		return CL_SUCCESS;
	queue_close_batch(queue);
	*batch = batch_create(queue, forecast);
	if (may_go_at_once && batch_add_patiently(*batch, ns, forecast))
		return CL_SUCCESS;
	return batch_add_gated(*batch, order, ns, gate);
}

/* Takes over the event. */
static void sample_add(struct batch *batch, cl_event event, const struct work *work, uint64_t ns)
{
	struct sample *sample = memory_zeroed(sizeof(*sample));

	*sample = (struct sample){ .event = event, .work = *work, .expected_ns = ns };
	list_append(&batch->samples, &sample->link);
}

/* Its one command's event tells when it is done. event is NULL if the command was refused. */
static void batch_close_alone(struct batch *batch, cl_command_queue handle, cl_event event)
{
	struct device *device = batch->queue->device;

	if (event)
		driver.clRetainEvent(event);
	driver.clFlush(handle);
	pthread_mutex_lock(&device->lock);
	batch->done = event;
	batch->is_closed = true;
	pthread_mutex_unlock(&device->lock);
}

static cl_int whole_enqueue(struct queue *queue, const struct command *command,
			    const struct work *work, const struct forecast *forecast)
{
	uint64_t ns = MIN(forecast->ns, queue->device->budget_ns);
	bool is_alone = queue->is_out_of_order || !forecast_is_short(forecast, queue->device);
	bool is_timed = is_alone || forecast->wants_time;
	cl_event gate = NULL, event = NULL, *wanted = command->order.event;
	struct batch *batch;
	cl_int code = batch_take(queue, &command->order, ns, work, forecast, &batch, &gate);

	if (code)
		return code;
	is_timed |= gate != NULL; /* its sample keeps its event alive; see batch->stand_in */
	/* A guess that may start at once is to be learned from at once. */
	is_alone |= forecast->is_guess && !gate && list_empty(&batch->samples);
	/* A callback inside the enqueue must not close the batch. */
	queue->open = NULL;
	code = command_enqueue(command, queue->device, gate, is_timed ? &event : wanted);
	if (!code && is_timed) {
		if (wanted)
			driver.clRetainEvent(*wanted = event);
		sample_add(batch, event, work, ns);
	}
	queue_close_batch(queue);
	if (is_alone)
		batch_close_alone(batch, command->order.queue, code ? NULL : event);
	else
		queue->open = batch;
	return code;
}

cl_int submit_whole(struct queue *queue, const struct command *command, const struct work *work,
		    const struct forecast *forecast)
{
	uint64_t pause_ns;
	cl_int code;

	pthread_mutex_lock(&queue->order);
	code = whole_enqueue(queue, command, work, forecast);
	pause_ns = spacing_pause_ns(queue, forecast);
	pthread_mutex_unlock(&queue->order);
	spacing_pause(pause_ns);
	work->row->slices += !code;
	return code;
}

static cl_int task_enqueue(struct queue *queue, const struct command *stand_in, struct task *task,
			   const struct forecast *forecast)
{
	struct device *device = queue->device;
	struct batch *batch = batch_create(queue, forecast);
	cl_event gate, event = NULL, *wanted = stand_in->order.event;
	cl_int code;

	batch->task = task;
	batch->not_before_ns = device->runs_in_caller ? 0 : clock_now_ns() + REFUSAL_NS;
	queue_close_batch(queue);
	code = batch_add_gated(batch, &stand_in->order, device->budget_ns, &gate);
	if (code) {
		task_destroy(task);
		return code;
	}
	code = command_enqueue(stand_in, device, gate, &event);
	if (!code && wanted)
		driver.clRetainEvent(*wanted = event);
	driver.clFlush(stand_in->order.queue);
	pthread_mutex_lock(&device->lock);
	batch->stand_in = code ? NULL : event;
	batch->is_refused = code != CL_SUCCESS;
	batch->not_before_ns = 0;
	batch->is_closed = true;
	pthread_mutex_unlock(&device->lock);
	device_wake(device);
	return code;
}

cl_int submit_task(struct queue *queue, const struct command *stand_in, struct task *task,
		   const struct forecast *forecast)
{
	struct span *span = task->span;
	uint64_t pause_ns;
	cl_int code;

	object_hold(&span->object);
	pthread_mutex_lock(&queue->order);
	code = task_enqueue(queue, stand_in, task, forecast);
	pause_ns = spacing_pause_ns(queue, forecast);
	pthread_mutex_unlock(&queue->order);
	if (!code && stand_in->order.event)
		span_attach(span, *stand_in->order.event);
	object_drop(&span->object);
	spacing_pause(pause_ns);
	return code;
}
