/*
 * A command that runs in slices gives the program the event of a stand-in that waits for them. A
 * span corrects that event's answers, so that it seems to be the whole command's.
 */
#ifndef LAYER_PACING_EVENTS_H
#define LAYER_PACING_EVENTS_H

#include "layer/base/driver.h"
#include "layer/base/objects.h"

struct span {
	struct object object;
	cl_command_type type;
	_Atomic bool has_begun;
	_Atomic uint64_t start_ns, end_ns; /* by the device's clock, or 0 */
};

/* The caller has one hold on the span. */
struct span *span_create(cl_command_type type);

/* Makes the span answer for an event that the program is about to be given. */
void span_attach(struct span *span, cl_event event);

/* clReleaseEvent, for an event that may have a span. */
cl_int span_release_event(cl_event event);

/* Changes a profiled time, if the event has a span. */
void span_correct_time(cl_event event, cl_profiling_info name, cl_ulong *ns);

/* Whether the program has a user event, for which any of its commands may wait a long time. */
bool user_events_are_unset(void);

#endif
