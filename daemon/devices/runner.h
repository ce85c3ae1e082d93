/* The daemon's end of one worker process: what it was given, what it owes, and by when. */
#ifndef DEVICES_RUNNER_H
#define DEVICES_RUNNER_H

#include "server/ticket.h"
#include "util/loop.h"

/* How a worker came to its end. That can come at any time, so this is always up to date. */
struct loss {
	char cause[sizeof(((struct clq_error *)0)->message)];
	bool is_failure;     /* rather than a stop that we asked for */
	bool was_open;	     /* it had got as far as WORKER_READY */
	bool looks_reset;    /* as a watchdog's reset would look */
	bool was_overdue;    /* it was we who ended it */
	uint64_t blamed_job; /* where the cause leaves no doubt, else 0 */
	/* The job that had the turn and the one in the background, by id, or 0 */
	uint64_t turn_job, busy_job;
};

struct runner {
	struct device *device;
	bool is_guest;	  /* it runs one user's own kernel, and leaves with that job */
	struct list link; /* among the device's guests */
	struct child *child;
	struct channel channel;
	uv_timer_t timer;
	bool is_ending; /* it gets no more work */
	struct loss loss;

	struct list tickets; /* in the order of their admission */
	struct idmap segments;

	struct sched_turn turn;
	bool has_yielded;
	size_t drops_owed;
	uint64_t waiting_since_ns; /* the deadline counts from here */
};

int runner_start(struct device *device, bool is_guest, struct runner **started,
		 struct clq_error *err);

/* Whether it can be given jobs and turns. */
bool runner_is_ready(const struct runner *runner);

/* Sends the device's settings. */
void runner_configure(struct runner *runner);

void runner_admit(struct runner *runner, struct ticket *ticket);
void runner_grant(struct runner *runner, uint64_t job, const struct sched_turn *turn);
void runner_yield(struct runner *runner);
void runner_drop(struct runner *runner, uint64_t job);
void runner_forget(struct runner *runner, const struct segment *segment);

/* Asks the worker to leave. As after a failure, recovery_after_exit follows from the loop. */
void runner_stop(struct runner *runner);

#endif
