/*
 * The state that the program's threads share with the layer's thread for a device.
 *
 * Every launch and large transfer belongs to a batch. A batch is either a run of short commands,
 * which stay in the program's queue, or one long command, which is a task. A batch that may not
 * start at once waits behind a gate: a user event that the device's thread completes.
 */
#ifndef LAYER_PACING_STATE_H
#define LAYER_PACING_STATE_H

#include "common/base/list.h"
#include "layer/pacing/costs.h"
#include "layer/pacing/events.h"
#include "layer/pacing/steady.h"
#include "layer/pacing/turns.h"

#include <pthread.h>

/* A command that the device's thread runs in slices. Each kind embeds this. */
struct task {
	struct work work;
	struct grid grid;
	struct span *span;
	cl_int (*enqueue)(struct task *task, cl_command_queue queue, const struct slice *slice,
			  cl_event *event);
	/* Runs it uncut if its first slice is refused. It may be NULL. */
	cl_int (*enqueue_whole)(struct task *task, cl_command_queue queue, cl_event *event);
	/* Sets the grid to that of its next part, if one is left. It may be NULL. */
	bool (*next_part)(struct task *task);
	void (*destroy)(struct task *task);

	struct cursor cursor;
	struct pace pace;
	uint64_t spent_ns;
	int floor_votes;
	struct steadiness steadiness;
};

/* A short command that is being timed. */
struct sample {
	struct list link;
	cl_event event;
	struct work work;
	uint64_t expected_ns;
};

struct batch {
	struct list link;
	struct queue *queue;
	struct task *task;
	cl_event ready; /* completes when all that the batch waits for has; NULL without a gate */
	cl_event gate;	/* NULL once it is open */
	cl_event done;	/* set when it is closed, after which no command joins */
	/*
	 * A task's command behind the gate. If its wait list fails, PoCL frees it while the gate
	 * still points to it, so it is held until the gate is open.
	 */
	cl_event stand_in;
	struct list samples;
	uint64_t expected_ns;	/* no command counts for more than a budget */
	uint64_t not_before_ns; /* by then the driver has refused its command, if it is going to */
	uint64_t started_ns;	/* when it was let through, or 0 */
	uint64_t overdue_ns;	/* then it seems to wait for something else, and stops counting */
	bool is_guess, is_ready, is_in_flight, is_closed, is_refused, is_over;
	bool has_failed; /* one of its events has been seen to fail */
};

struct queue {
	struct object object;
	struct device *device;
	cl_device_id device_id; /* that device, or a part of it */
	cl_context context;
	bool is_out_of_order, hides_profiling;
	cl_queue_properties *properties; /* as the program gave them, or NULL */
	size_t properties_bytes;
	/* Keeps the layer's commands next to the one that they belong to. Take it first. */
	pthread_mutex_t order;
	struct batch *open;    /* under that lock: the last batch, if commands may join it */
	cl_mem scratch;	       /* likewise: what submit_nothing fills, or NULL */
	bool is_gated;	       /* likewise: its latest batch took a gate */
	uint64_t spaced_ns;    /* likewise; see spacing.c */
	cl_command_queue side; /* for slices; only the device's thread uses it */

	_Atomic uint64_t moved_ns; /* when it last became busy, or one of its batches ended */

	/* The device's lock guards the rest. Only the device's thread removes a batch. */
	struct list link; /* among the device's busy queues */
	struct list batches;
	uint64_t expected_ns; /* of the batches that are not over */
	uint64_t search_ns;   /* when it may next be searched to its end */
	unsigned readers;     /* while the program's thread reads the batches, none is removed */
};

struct device {
	struct list link;
	cl_device_id id;
	uint32_t compute_units;
	bool is_cpu, understates_group_size;
	bool runs_in_caller;	/* its enqueues block, and cannot wait for a user event */
	bool has_other_setters; /* extensions can set arguments, unseen by the layer */
	size_t most_items, most_along[3];
	cl_ulong local_bytes;
	_Atomic uint64_t budget_ns;
	int wake_fd;
	struct turns turns; /* these two are the thread's alone */
	struct stopwatch stopwatch;

	/* No OpenCL call is made under this lock, as a driver may run the program's callbacks. */
	pthread_mutex_t lock;
	pthread_cond_t rest_begun;
	struct list busy_queues;
	uint64_t in_flight_ns;	    /* the expected time of all that has been let through */
	int64_t allowance_ns;	    /* work may start while this is above 0 */
	bool has_waiting;	    /* a batch is ready, and has not been let through */
	bool must_rest, is_resting; /* while the process exits */
};

#endif
