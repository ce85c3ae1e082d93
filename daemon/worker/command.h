/* The one way to the device: a command is enqueued, flushed, waited for and timed, alone. */
#ifndef WORKER_COMMAND_H
#define WORKER_COMMAND_H

#include "worker/program.h"
#include "worker/protocol.h"
#include "worker/stopwatch.h"

struct commander {
	const struct opencl *cl;
	struct stopwatch stopwatch;
	cl_mem finished;      /* the work-groups that have run to their end, modulo 2^32 */
	uint32_t launched;    /* and those that should have */
	uint32_t checked;     /* what that was at the last check */
	uint32_t *count_page; /* where finished is read to */
	cl_mem count_pin;
};

struct command {
	enum slice_kind kind;
	uint64_t predicted_ns;

	const struct program *program;
	struct launch launch; /* but for finished */
	/* In place of those two, for a kernel that keeps no completion count. */
	cl_int (*enqueue)(const void *subject, cl_command_queue queue, cl_event *event);
	const void *subject;

	cl_mem memory;
	uint64_t offset_bytes, bytes;
	void *host;
};

struct outcome {
	uint64_t start_ns;
	struct timing timing;
};

int commander_init(struct commander *commander, const struct opencl *cl, struct clq_error *err);

int command_run(struct commander *commander, const struct command *command, struct outcome *outcome,
		struct clq_error *err);

/* A command that fails with CLQ_EDEVICE unless every kernel so far has run to its end. */
int command_check(struct commander *commander, struct outcome *outcome, struct clq_error *err);

#endif
