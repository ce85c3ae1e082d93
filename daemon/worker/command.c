#include "worker/command.h"

#include "ops/arith.h"
#include "wire/clock.h"
#include "wire/error.h"
#include "worker/pages.h"

#define COUNT_PAGE_BYTES 4096

/* Within this of the predicted end, waiting spins: a sleep would wake too late. */
#define SPIN_NS (100 * NS_PER_US)
#define LATE_NAP_NS (50 * NS_PER_US)

int commander_init(struct commander *commander, const struct opencl *cl, struct clq_error *err)
{
	cl_int code;

	*commander = (struct commander){ .cl = cl, .count_page = pages_allocate(COUNT_PAGE_BYTES) };
	if (!commander->count_page)
		return error_set(err, CLQ_ENOMEM, "no memory to read the completion count into");
	commander->count_pin = pages_pin(cl, commander->count_page, COUNT_PAGE_BYTES);
	commander->finished = clCreateBuffer(cl->context, CL_MEM_COPY_HOST_PTR, sizeof(cl_uint),
					     &commander->launched, &code);
	return code ? opencl_error(err, "clCreateBuffer", code) : 0;
}

static int command_enqueue(struct commander *commander, const struct command *command,
			   cl_event *event, struct clq_error *err)
{
	cl_command_queue queue = commander->cl->queue;
	struct launch launch = command->launch;
	cl_int code;

	if (command->kind == SLICE_UPLOAD) {
		code = clEnqueueWriteBuffer(queue, command->memory, CL_FALSE, command->offset_bytes,
					    command->bytes, command->host, 0, NULL, event);
		return code ? opencl_error(err, "clEnqueueWriteBuffer", code) : 0;
	}
	if (command->kind == SLICE_DOWNLOAD) {
		code = clEnqueueReadBuffer(queue, command->memory, CL_FALSE, command->offset_bytes,
					   command->bytes, command->host, 0, NULL, event);
		return code ? opencl_error(err, "clEnqueueReadBuffer", code) : 0;
	}
	launch.finished = commander->finished;
	code = command->enqueue ? command->enqueue(command->subject, queue, event)
				: program_enqueue(command->program, queue, &launch, event);
	if (code)
		return opencl_error(err, "launching a kernel", code);
	commander->launched += (uint32_t)launch.groups;
	return 0;
}

static void nap(uint64_t ns)
{
	struct timespec length = timespec_from_ns(ns);

	nanosleep(&length, NULL);
}

static cl_int event_status(cl_event event)
{
	cl_int status = CL_COMPLETE;
	cl_int code = clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(status),
				     &status, NULL);

	return code ? code : status;
}

/*
 * GPU drivers spin in clWaitForEvents, so this sleeps until the command has ended. Returns how
 * long after begin_ns it was last seen running.
 */
static uint64_t event_sleep(cl_event event, uint64_t begin_ns, uint64_t predicted_ns)
{
	uint64_t seen_ns = 0;

	for (;;) {
		uint64_t elapsed_ns = clock_now_ns() - begin_ns;

		if (event_status(event) <= CL_COMPLETE)
			return seen_ns;
		seen_ns = elapsed_ns;
		if (elapsed_ns + SPIN_NS < predicted_ns)
			nap((predicted_ns - elapsed_ns) * 2 / 3 - SPIN_NS / 2);
		else if (elapsed_ns > predicted_ns + SPIN_NS)
			nap(MAX(LATE_NAP_NS, (elapsed_ns - predicted_ns) / 8));
	}
}

static int event_await(const struct opencl *cl, cl_event event, uint64_t start_ns,
		       uint64_t predicted_ns, struct reading *reading, struct clq_error *err)
{
	bool sleeps = !cl->caps.is_cpu && predicted_ns > 2 * SPIN_NS;
	cl_int code = clFlush(cl->queue), status;
	uint64_t flushed_ns = clock_now_ns(), end_ns;

	/* The command may still be running, on memory that is about to be given to others. */
	if (code) {
		opencl_error(err, "clFlush", code);
		return err->code = CLQ_EDEVICE;
	}
	if (sleeps)
		reading->low_ns = event_sleep(event, flushed_ns, predicted_ns);
	/* Also after polling: only a wait is a point of synchronisation. */
	code = clWaitForEvents(1, &event);
	end_ns = clock_now_ns();
	status = event_status(event);
	if (code || status != CL_COMPLETE) {
		opencl_error(err, "a command", status < 0 ? status : code);
		return status == CL_MEM_OBJECT_ALLOCATION_FAILURE ? CLQ_ENOMEM
								  : (err->code = CLQ_EDEVICE);
	}
	reading->high_ns = end_ns - start_ns;
	/* A CPU device may have done all the work before the flush returned. */
	if (!sleeps)
		reading->low_ns = end_ns - (cl->caps.is_cpu ? start_ns : flushed_ns);
	return 0;
}

static void event_times(cl_event event, struct reading *reading)
{
	cl_ulong start, end;

	if (clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof(start), &start,
				    NULL) ||
	    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof(end), &end, NULL)) {
		start = 1;
		end = 0;
	}
	reading->device_start_ns = start;
	reading->device_end_ns = end;
}

int command_run(struct commander *commander, const struct command *command, struct outcome *outcome,
		struct clq_error *err)
{
	struct reading reading = { 0 };
	uint32_t launched = commander->launched;
	cl_event event = NULL;
	int rc;

	outcome->start_ns = clock_now_ns();
	rc = command_enqueue(commander, command, &event, err);
	if (rc)
		return rc;
	rc = event_await(commander->cl, event, outcome->start_ns, command->predicted_ns, &reading,
			 err);
	if (rc) {
		commander->launched = launched;
	} else {
		event_times(event, &reading);
		outcome->timing = stopwatch_judge(&commander->stopwatch, &reading);
	}
	clReleaseEvent(event);
	return rc;
}

int command_check(struct commander *commander, struct outcome *outcome, struct clq_error *err)
{
	uint32_t *finished = commander->count_page;
	const struct command command = { .kind = SLICE_DOWNLOAD,
					 .memory = commander->finished,
					 .bytes = sizeof(*finished),
					 .host = finished };
	int rc;

	/* Wrong, until a real read mends it. */
	*finished = commander->launched - 1;
	commander->checked = commander->launched;
	rc = command_run(commander, &command, outcome, err);
	if (!rc && *finished != commander->launched)
		return error_set(err, CLQ_EDEVICE,
				 "the driver reported success, but the count of finished "
				 "work-groups is %d short",
				 (int32_t)(commander->launched - *finished));
	return rc;
}
