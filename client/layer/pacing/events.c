#include "layer/pacing/events.h"

#include "common/base/arith.h"
#include "layer/base/hooks.h"
#include "layer/base/memory.h"

typedef void CL_CALLBACK callback_fn(cl_event event, cl_int status, void *data);

struct callback {
	callback_fn *call;
	void *data;
};

static void span_destroy(void *record)
{
	free(record);
}

struct span *span_create(cl_command_type type)
{
	struct span *span = memory_zeroed(sizeof(*span));

	*span = (struct span){ .object = { .destroy = span_destroy, .holds = 1 }, .type = type };
	return span;
}

void span_attach(struct span *span, cl_event event)
{
	object_add(&span->object, event, span_destroy);
}

static cl_int get_event_info(cl_event event, cl_event_info name, size_t room, void *value,
			     size_t *size)
{
	cl_int code = driver.clGetEventInfo(event, name, room, value, size);
	const struct span *span = code || !value ? NULL : object_find(event, span_destroy);

	if (span && name == CL_EVENT_COMMAND_TYPE)
		*(cl_command_type *)value = span->type;
	if (span && name == CL_EVENT_COMMAND_EXECUTION_STATUS && span->has_begun)
		*(cl_int *)value = MIN(*(cl_int *)value, CL_RUNNING);
	return code;
}

void span_correct_time(cl_event event, cl_profiling_info name, cl_ulong *ns)
{
	const struct span *span = object_find(event, span_destroy);

	if (!span || !span->start_ns)
		return;
	if (name == CL_PROFILING_COMMAND_START)
		*ns = span->start_ns;
	else if (name == CL_PROFILING_COMMAND_QUEUED || name == CL_PROFILING_COMMAND_SUBMIT)
		*ns = MIN(*ns, span->start_ns);
	else
		*ns = MAX(*ns, span->end_ns);
}

static void CL_CALLBACK callback_run(cl_event event, cl_int status, void *data)
{
	struct callback *callback = data;

	callback->call(event, status, callback->data);
	free(callback);
	object_release(event, span_destroy);
}

/* A callback may ask about its event after the program has released it. */
static cl_int set_event_callback(cl_event event, cl_int status, callback_fn *call, void *data)
{
	struct callback *callback;
	cl_int code;

	if (!call || !object_find(event, span_destroy))
		return driver.clSetEventCallback(event, status, call, data);
	callback = memory_copy(&(struct callback){ call, data }, sizeof(*callback));
	object_retain(event, span_destroy);
	code = driver.clSetEventCallback(event, status, callback_run, callback);
	if (code) {
		object_release(event, span_destroy);
		free(callback);
	}
	return code;
}

static cl_int retain_event(cl_event event)
{
	object_retain(event, span_destroy);
	return driver.clRetainEvent(event);
}

cl_int span_release_event(cl_event event)
{
	object_release(event, span_destroy);
	return driver.clReleaseEvent(event);
}

static _Atomic int unset_user_events;

bool user_events_are_unset(void)
{
	return unset_user_events > 0;
}

static cl_event create_user_event(cl_context context, cl_int *code)
{
	cl_event made = driver.clCreateUserEvent(context, code);

	unset_user_events += made != NULL;
	return made;
}

static cl_int set_user_event(cl_event event, cl_int status)
{
	cl_int code = driver.clSetUserEventStatus(event, status);

	unset_user_events -= code == CL_SUCCESS;
	return code;
}

const cl_icd_dispatch event_hooks = {
	.clCreateUserEvent = create_user_event,
	.clSetUserEventStatus = set_user_event,
	.clGetEventInfo = get_event_info,
	.clSetEventCallback = set_event_callback,
	.clRetainEvent = retain_event,
	.clReleaseEvent = span_release_event,
};
