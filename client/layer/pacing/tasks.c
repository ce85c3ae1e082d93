#include "layer/pacing/tasks.h"

#include "common/os/clock.h"

/* A command that has been sent, and then its time. */
struct run {
	cl_event event;
	uint64_t sent_ns;
	struct timing timing;
};

/*
 * The host's clock serves only as an upper bound. It also counts the compiling at a kernel's first
 * launch, and other programs' work on the device.
 */
static cl_int run_finish(struct run *run, struct task *task, struct device *device)
{
	struct reading reading = { 0 };
	cl_int status;

	task->span->has_begun = true;
	driver.clWaitForEvents(1, &run->event);
	status = event_status(run->event);
	reading.high_ns = clock_now_ns() - run->sent_ns;
	reading.device_start_ns = event_time_ns(run->event, CL_PROFILING_COMMAND_START);
	reading.device_end_ns = event_time_ns(run->event, CL_PROFILING_COMMAND_END);
	event_release(run->event);
	if (status != CL_COMPLETE)
		return status < 0 ? status : CL_OUT_OF_RESOURCES;
	if (reading.device_end_ns == reading.device_start_ns)
		run->timing.ns = reading.high_ns;
	else
		run->timing = stopwatch_judge(&device->stopwatch, &reading);
	if (!task->span->start_ns)
		task->span->start_ns = reading.device_start_ns;
	task->span->end_ns = reading.device_end_ns;
	task->spent_ns += run->timing.ns;
	task->work.row->slices++;
	report_time(task->work.row, run->timing.ns, device->budget_ns);
	turns_note(&device->turns, task->work.row->name, run->sent_ns, run->timing.ns);
	return CL_COMPLETE;
}

static cl_int whole_run(struct task *task, struct queue *queue)
{
	struct run run = { .sent_ns = clock_now_ns() };
	cl_int code = task->enqueue_whole(task, queue->side, &run.event);

	return code ? code : run_finish(&run, task, queue->device);
}

/* Most slices have been too long, though they could not be smaller. */
static void floor_check(struct task *task, const struct slice *slice, uint64_t ns,
			uint64_t budget_ns)
{
	task->floor_votes += slice->smallest && ns > budget_ns ? 1 : -1;
	if (task->floor_votes > 1)
		report_floor(task->work.row, ns);
}

cl_int task_run_slice(struct task *task, struct queue *queue)
{
	uint64_t budget_ns = queue->device->budget_ns;
	bool is_first = !task->span->has_begun;
	cl_int code = CL_SUCCESS;

	if (!queue->side)
		queue->side = driver.clCreateCommandQueue(queue->context, queue->device_id,
							  CL_QUEUE_PROFILING_ENABLE, &code);
	if (code)
		return code;
	if (task->cursor.tile == 0)
		task->pace = costs_pace(&task->work, budget_ns);
	struct slice slice =
		steady_next(&task->steadiness, task->grid, &task->cursor, &task->pace, budget_ns);
	struct run run = { .sent_ns = clock_now_ns() };

	code = task->enqueue(task, queue->side, &slice, &run.event);
	if (code)
		return is_first && task->enqueue_whole ? whole_run(task, queue) : code;
	code = run_finish(&run, task, queue->device);
	if (code)
		return code;
	floor_check(task, &slice, run.timing.ns, budget_ns);
	steady_learn(&task->steadiness, &task->pace, &slice, run.timing, budget_ns);
	if (!slicer_advance(&task->grid, &task->cursor, &slice))
		return TASK_GOES_ON;
	task->cursor = (struct cursor){ 0 };
	task->steadiness = (struct steadiness){ 0 };
	if (task->next_part && task->next_part(task))
		return TASK_GOES_ON;
	costs_learn(&task->work, task->spent_ns, &task->pace);
	return CL_COMPLETE;
}

void task_destroy(struct task *task)
{
	object_drop(&task->span->object);
	task->destroy(task);
}
