/*
 * An OpenCL driver that runs all commands in order, under the real layer, on a simulated clock. The
 * layer's thread runs only while the test's thread lets time pass, so every count is exact.
 * layer.mk has the linker send the layer's clock, locks and waits here.
 */
#ifndef MOCK_DRIVER_H
#define MOCK_DRIVER_H

#include "common/base/arith.h"
#include "common/os/clock.h"
#include "layer/base/driver.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#define MOCK_EVENTS (1 << 18)
#define MOCK_NEVER UINT64_MAX

/* A command, or else a user event. */
struct mock_event {
	const struct mock_event *gate;
	uint64_t ns, profiled_ns;
	uint64_t end_ns; /* MOCK_NEVER while a closed gate holds it back */
};

struct mock_counts {
	unsigned launches, timed, markers, gates, flushes, queries, locks, wakes, polls, waits,
		pauses;
};

static struct {
	uint64_t now_ns;
	uint64_t enqueue_ns, kernel_ns, profiled_ns; /* of a launch: on the host, truly, as timed */
	uint64_t stalled_until_ns; /* the layer's thread gets no CPU before this */
	uint64_t longest_pause_ns;
	struct mock_counts program, thread;

	char handles[13]; /* of two queues and the kernels; neighbours never collide in a hash */
	unsigned kernel_count;
	struct mock_event events[MOCK_EVENTS], *commands[MOCK_EVENTS];
	unsigned event_count, command_count, released_count;
	uint64_t busy_until_ns, kernel_end_ns;
	uint64_t longest_backlog_ns; /* of work that no gate held back */

	sem_t thread_goes, thread_sleeps;
	uint64_t thread_due_ns;
	bool is_woken;
} mock;

static _Thread_local bool mock_is_program;

static inline struct mock_counts *mock_counts(void)
{
	return mock_is_program ? &mock.program : &mock.thread;
}

/* Schedules the commands up to the first closed gate. */
static inline void mock_release(void)
{
	for (; mock.released_count < mock.command_count; mock.released_count++) {
		struct mock_event *command = mock.commands[mock.released_count];

		if (command->gate && command->gate->end_ns == MOCK_NEVER)
			return;
		command->end_ns = MAX(mock.busy_until_ns, mock.now_ns) + command->ns;
		mock.busy_until_ns = command->end_ns;
		mock.kernel_end_ns = command->ns ? command->end_ns : mock.kernel_end_ns;
		mock.longest_backlog_ns =
			MAX(mock.longest_backlog_ns, command->end_ns - mock.now_ns);
	}
}

static inline void mock_pass(uint64_t ns)
{
	uint64_t end_ns = mock.now_ns + ns;

	for (;;) {
		uint64_t due_ns = MAX(mock.is_woken ? mock.now_ns : mock.thread_due_ns,
				      mock.stalled_until_ns);

		if (due_ns > end_ns)
			break;
		mock.now_ns = MAX(due_ns, mock.now_ns);
		sem_post(&mock.thread_goes);
		sem_wait(&mock.thread_sleeps);
	}
	mock.now_ns = end_ns;
}

static inline struct mock_event *mock_event_make(void)
{
	if (mock.event_count == MOCK_EVENTS)
		abort();
	mock.events[mock.event_count] = (struct mock_event){ .end_ns = MOCK_NEVER };
	return &mock.events[mock.event_count++];
}

static inline cl_int mock_enqueue(bool is_kernel, cl_uint count, const cl_event *waits,
				  cl_event *event)
{
	struct mock_event *command = mock_event_make();

	command->gate = count ? (struct mock_event *)waits[count - 1] : NULL;
	command->ns = is_kernel ? mock.kernel_ns : 0;
	command->profiled_ns = mock.profiled_ns;
	mock.commands[mock.command_count++] = command;
	mock_release();
	if (event)
		*event = (cl_event)command;
	return CL_SUCCESS;
}

/* These have the driver's signatures, and need few of the parameters. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
/* NOLINTBEGIN(misc-unused-parameters,bugprone-reserved-identifier,cert-dcl*) */

static cl_int mock_launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
			  const size_t *offset, const size_t *global, const size_t *local,
			  cl_uint count, const cl_event *waits, cl_event *event)
{
	mock_counts()->launches++;
	mock_counts()->timed += event != NULL;
	return mock_enqueue(true, count, waits, event);
}

static cl_int mock_marker(cl_command_queue queue, cl_uint count, const cl_event *waits,
			  cl_event *event)
{
	mock_counts()->markers++;
	return mock_enqueue(false, count, waits, event);
}

static cl_int mock_fill(cl_command_queue queue, cl_mem buffer, const void *pattern,
			size_t pattern_bytes, size_t offset, size_t bytes, cl_uint count,
			const cl_event *waits, cl_event *event)
{
	return mock_marker(queue, count, waits, event);
}

static cl_mem mock_buffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host,
			  cl_int *code)
{
	return NULL;
}

static cl_event mock_gate(cl_context context, cl_int *code)
{
	mock_counts()->gates++;
	*code = CL_SUCCESS;
	return (cl_event)mock_event_make();
}

static cl_int mock_gate_open(cl_event gate, cl_int status)
{
	((struct mock_event *)gate)->end_ns = mock.now_ns;
	mock_release();
	return CL_SUCCESS;
}

static cl_int mock_flush(cl_command_queue queue)
{
	mock_counts()->flushes++;
	return CL_SUCCESS;
}

static cl_int mock_status(cl_event event, cl_event_info name, size_t room, void *value,
			  size_t *size)
{
	mock_counts()->queries++;
	*(cl_int *)value =
		((struct mock_event *)event)->end_ns <= mock.now_ns ? CL_COMPLETE : CL_QUEUED;
	return CL_SUCCESS;
}

static cl_int mock_time(cl_event event, cl_profiling_info name, size_t room, void *value,
			size_t *size)
{
	const struct mock_event *command = (struct mock_event *)event;

	*(cl_ulong *)value =
		command->end_ns - (name == CL_PROFILING_COMMAND_START ? command->profiled_ns : 0);
	return CL_SUCCESS;
}

static cl_int mock_wait(cl_uint count, const cl_event *events)
{
	mock_counts()->waits++;
	return CL_SUCCESS;
}

static cl_int mock_event_keep(cl_event event)
{
	return CL_SUCCESS;
}

static cl_int mock_argument(cl_kernel kernel, cl_uint index, size_t bytes, const void *value)
{
	return CL_SUCCESS;
}

static cl_kernel mock_kernel(cl_program program, const char *name, cl_int *code)
{
	return (cl_kernel)&mock.handles[2 + mock.kernel_count++];
}

/* Each kernel has a name of its own, and one argument. */
static cl_int mock_kernel_info(cl_kernel kernel, cl_kernel_info name, size_t room, void *value,
			       size_t *size)
{
	char text[] = { (char)('a' + ((char *)kernel - mock.handles)), '\0' };

	if (name == CL_KERNEL_FUNCTION_NAME)
		return info_answer(text, sizeof(text), room, value, size);
	memset(value, 0, room);
	if (name == CL_KERNEL_NUM_ARGS)
		*(cl_uint *)value = 1;
	return CL_SUCCESS;
}

static cl_command_queue mock_queue(cl_context context, cl_device_id device,
				   cl_command_queue_properties flags, cl_int *code)
{
	return (cl_command_queue)&mock.handles[flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE];
}

static cl_int mock_queue_info(cl_command_queue queue, cl_command_queue_info name, size_t room,
			      void *value, size_t *size)
{
	memset(value, 0, room);
	if (name == CL_QUEUE_PROPERTIES && (char *)queue != mock.handles)
		*(cl_bitfield *)value = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
	return CL_SUCCESS;
}

static cl_int mock_device_info(cl_device_id device, cl_device_info name, size_t room, void *value,
			       size_t *size)
{
	if (name != CL_DEVICE_MAX_COMPUTE_UNITS)
		return CL_INVALID_VALUE;
	return info_answer(&(cl_uint){ 100 }, sizeof(cl_uint), room, value, size);
}

int __real_pthread_mutex_lock(pthread_mutex_t *mutex);

int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex)
{
	mock_counts()->locks++;
	return __real_pthread_mutex_lock(mutex);
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
	*now = timespec_from_ns(mock.now_ns);
	return 0;
}

int __wrap_nanosleep(const struct timespec *time, struct timespec *left)
{
	uint64_t ns = (uint64_t)time->tv_sec * NS_PER_S + (uint64_t)time->tv_nsec;

	mock_counts()->pauses++;
	mock.longest_pause_ns = MAX(mock.longest_pause_ns, ns);
	mock_pass(ns);
	return 0;
}

int __wrap_eventfd_write(int fd, eventfd_t value)
{
	mock_counts()->wakes++;
	mock.is_woken = true;
	return 0;
}

int __wrap_eventfd_read(int fd, eventfd_t *value)
{
	return 0;
}

int __wrap_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		 const sigset_t *signals)
{
	mock_counts()->polls++;
	mock.thread_due_ns = timeout ? mock.now_ns + (uint64_t)timeout->tv_sec * NS_PER_S +
					       (uint64_t)timeout->tv_nsec
				     : MOCK_NEVER;
	sem_post(&mock.thread_sleeps);
	sem_wait(&mock.thread_goes);
	fds->revents = mock.is_woken ? POLLIN : 0;
	mock.is_woken = false;
	return 0;
}

int __wrap_pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
				  clockid_t clock, const struct timespec *until)
{
	mock_counts()->waits++;
	pthread_mutex_unlock(mutex);
	mock_pass(10 * NS_PER_US);
	__real_pthread_mutex_lock(mutex);
	return mock.now_ns < (uint64_t)until->tv_sec * NS_PER_S + (uint64_t)until->tv_nsec
		       ? 0
		       : ETIMEDOUT;
}

/* NOLINTEND(misc-unused-parameters,bugprone-reserved-identifier,cert-dcl*) */
#pragma GCC diagnostic pop

/* Returns the functions that a program would call, and makes its queue. */
static inline const cl_icd_dispatch *mock_start(cl_command_queue *queue)
{
	static const cl_icd_dispatch below = {
		.clEnqueueNDRangeKernel = mock_launch,
		.clEnqueueMarkerWithWaitList = mock_marker,
		.clEnqueueFillBuffer = mock_fill,
		.clCreateBuffer = mock_buffer,
		.clCreateCommandQueue = mock_queue,
		.clCreateUserEvent = mock_gate,
		.clSetUserEventStatus = mock_gate_open,
		.clFlush = mock_flush,
		.clGetEventInfo = mock_status,
		.clGetEventProfilingInfo = mock_time,
		.clWaitForEvents = mock_wait,
		.clRetainEvent = mock_event_keep,
		.clReleaseEvent = mock_event_keep,
		.clSetKernelArg = mock_argument,
		.clCreateKernel = mock_kernel,
		.clGetKernelInfo = mock_kernel_info,
		.clGetCommandQueueInfo = mock_queue_info,
		.clGetDeviceInfo = mock_device_info,
	};
	const cl_icd_dispatch *layer;

	mock_is_program = true;
	mock.now_ns = NS_PER_S;
	sem_init(&mock.thread_goes, 0, 0);
	sem_init(&mock.thread_sleeps, 0, 0);
	clInitLayer(sizeof(below) / sizeof(void *), &below, &(cl_uint){ 0 }, &layer);
	*queue = layer->clCreateCommandQueue(NULL, NULL, 0, NULL);
	sem_wait(&mock.thread_sleeps);
	return layer;
}

#endif
