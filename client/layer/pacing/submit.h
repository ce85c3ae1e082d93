/* How a command enters the program's queue, on its threads. spacing.h has their only waits. */
#ifndef LAYER_PACING_SUBMIT_H
#define LAYER_PACING_SUBMIT_H

#include "layer/pacing/state.h"

/* The first and last arguments of every enqueue. */
struct order {
	cl_command_queue queue;
	cl_uint wait_count;
	const cl_event *waits;
	cl_event *event;
};

#define ORDER_TAIL(order) (order)->wait_count, (order)->waits, (order)->event

struct command {
	cl_int (*enqueue)(const void *arguments, const struct order *order);
	const void *arguments;
	struct order order;
};

bool forecast_is_short(const struct forecast *forecast, const struct device *device);

/* The enqueue of a command that only waits. Its argument is the struct queue. */
cl_int submit_nothing(const void *argument, const struct order *order);

/* Enqueues the command as it is, to run when there is room. Returns the driver's answer. */
cl_int submit_whole(struct queue *queue, const struct command *command, const struct work *work,
		    const struct forecast *forecast);

/*
 * Enqueues a stand-in, which waits for the task's slices. Takes over the task. If the driver
 * refuses the stand-in, no slice runs.
 */
cl_int submit_task(struct queue *queue, const struct command *stand_in, struct task *task,
		   const struct forecast *forecast);

#endif
