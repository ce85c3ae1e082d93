/* An OpenCL device as the daemon sees it: its settings, its jobs, its turn and its worker. */
#ifndef DEVICES_DEVICE_H
#define DEVICES_DEVICE_H

#include "daemon.h"
#include "devices/history.h"
#include "devices/runner.h"
#include "devices/settings.h"
#include "devices/stats.h"

/* Kept by recovery.c. The counts start again when a job gets further. */
struct health {
	unsigned losses, failed_opens, times_set_aside;
	bool is_set_aside;
	uint64_t restart_ns;	   /* no worker starts before this */
	uint64_t careful_until_ns; /* till then, no turn starts beside background work */
	char last_cause[sizeof(((struct loss *)0)->cause)];
};

struct device {
	struct daemon *daemon;
	size_t index;
	struct facts facts;
	struct settings settings;
	struct history history;
	struct health health;

	struct sched sched;
	uv_timer_t timer;
	struct runner *runner; /* NULL until a job needs one */
	struct list guests;    /* runners, one for each admitted job that is a user's own kernel */
	json_t *kernels;       /* the worker's last WORKER_KERNELS, or NULL */

	struct list tickets;
	size_t ticket_count;
	double backlog_cost;
	double cost_per_s[2]; /* without and with f64 */

	struct stats stats;
};

struct turn_result {
	const struct worker_report *report;
	const struct worker_slice *slices;
	size_t slice_count;
	uint64_t budget_ns;
};

/* json, discovery's object, must outlive the device. The config has passed settings_check. */
void device_init(struct device *device, struct daemon *daemon, size_t index, json_t *json);
void device_stop(struct device *device);
void device_fini(struct device *device);

/* Applies the daemon's configuration anew. */
void device_configure(struct device *device);

/* The configured budget, or what resets have left of it. */
uint64_t device_budget_ns(const struct device *device);

/* "ready", "recovering", "set aside" or "disabled". */
const char *device_state(const struct device *device);

/* Picks the device that can run the job and should finish it first. In choice.c. */
int device_choose(struct daemon *daemon, const struct submission *job, struct device **chosen,
		  struct clq_error *err);

void device_add(struct device *device, struct ticket *ticket);

/* Takes the job off its device. No worker may be using it any more. */
void device_remove(struct ticket *ticket);

/* Tells the workers that know the segment that it is going. */
void device_forget(struct device *device, const struct segment *segment);

/* Does whatever is due: starts a worker, hands it jobs, grants or ends a turn. */
void device_advance(struct device *device);

/* Has the loop call device_advance again by then, even if nothing happens. */
void device_wake(struct device *device, uint64_t at_ns);

/* ticket is NULL if the job ended during its turn. */
void device_end_turn(struct device *device, struct ticket *ticket,
		     const struct turn_result *result);

#endif
