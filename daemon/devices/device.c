#include "devices/device.h"

#include "devices/recovery.h"
#include "sched/placement.h"

#include <math.h>
#include <sys/param.h>

#define TICKET_OF(job) LIST_ENTRY_OF(job, struct ticket, sched)
#define GUEST_OF(at) LIST_ENTRY_OF(at, struct runner, link)

void device_init(struct device *device, struct daemon *daemon, size_t index, json_t *json)
{
	const struct facts *facts = &device->facts;

	device->daemon = daemon;
	device->index = index;
	device->facts = facts_read(json);
	device->history = history_load(daemon->state_dir, facts->key);
	for (int f64 = 0; f64 < 2; f64++)
		device->cost_per_s[f64] = placement_guess_rate(facts->is_cpu, facts->compute_units,
							       facts->clock_mhz, f64);
	sched_init(&device->sched);
	list_init(&device->tickets);
	list_init(&device->guests);
	alarm_init(&daemon->loop, &device->timer, device);
	device_configure(device);
}

void device_stop(struct device *device)
{
	if (device->runner)
		runner_stop(device->runner);
	LIST_EACH(link, &device->guests)
		runner_stop(GUEST_OF(link));
}

void device_fini(struct device *device)
{
	sched_fini(&device->sched);
	json_decref(device->kernels);
}

void device_configure(struct device *device)
{
	settings_resolve(&device->settings, &device->daemon->config, &device->facts, SYSFS_ROOT,
			 NULL);
	if (device->runner) {
		runner_configure(device->runner);
		runner_yield(device->runner);
	}
}

uint64_t device_budget_ns(const struct device *device)
{
	const struct history *history = &device->history;

	/* An administrator who has set another budget since has had the last word. */
	if (!history->budget_ns || history->configured_budget_ns != device->settings.budget_ns)
		return device->settings.budget_ns;
	return MIN(history->budget_ns, device->settings.budget_ns);
}

const char *device_state(const struct device *device)
{
	if (!device->settings.enabled)
		return "disabled";
	if (device->health.is_set_aside)
		return "set aside";
	if (device->runner && runner_is_ready(device->runner))
		return "ready";
	return device->health.losses && device->ticket_count ? "recovering" : "ready";
}

static void progress_set(struct ticket *ticket, double progress)
{
	ticket->device->backlog_cost -= (progress - ticket->info.progress) * ticket->job.cost;
	ticket->info.progress = progress;
}

void device_add(struct device *device, struct ticket *ticket)
{
	const struct wire_submit *head = &ticket->job.head;

	ticket->device = device;
	ticket->checkpoint = ticket->furthest = (struct checkpoint){ 0 };
	ticket->info.progress = 0;
	ticket->info.budget_ns =
		MIN(head->budget_ns ? head->budget_ns : UINT64_MAX, device_budget_ns(device));
	snprintf(ticket->info.device, sizeof(ticket->info.device), "%s", device->facts.name);
	list_append(&device->tickets, &ticket->device_link);
	device->ticket_count++;
	device->backlog_cost += ticket->job.cost;
	ticket->sched.budget_ns = head->budget_ns;
	sched_add(&device->sched, &ticket->sched, (uint32_t)ticket->account->uid, head->priority,
		  ticket->job.cost);
}

void device_remove(struct ticket *ticket)
{
	struct device *device = ticket->device;

	if (ticket->runner)
		list_remove(&ticket->runner_link);
	if (ticket->runner && ticket->runner->is_guest)
		runner_stop(ticket->runner);
	ticket->runner = NULL;
	sched_remove(&device->sched, &ticket->sched);
	list_remove(&ticket->device_link);
	device->backlog_cost -= (1 - ticket->info.progress) * ticket->job.cost;
	/* Rounding must not build up. */
	if (--device->ticket_count == 0 || device->backlog_cost < 0)
		device->backlog_cost = 0;
}

void device_forget(struct device *device, const struct segment *segment)
{
	if (device->runner)
		runner_forget(device->runner, segment);
}

static void on_due(uv_timer_t *timer)
{
	(void)timer;
}

void device_wake(struct device *device, uint64_t at_ns)
{
	alarm_set(&device->timer, on_due, at_ns);
}

static void worker_provide(struct device *device, uint64_t now_ns)
{
	struct clq_error err;

	if (device->daemon->paused || (!device->ticket_count && !device->health.is_set_aside))
		return;
	if (now_ns >= device->health.restart_ns &&
	    runner_start(device, false, &device->runner, &err))
		recovery_after_failed_start(device, err.message);
	if (!device->runner)
		device_wake(device, device->health.restart_ns);
}

static void turn_offer(struct device *device, uint64_t now_ns)
{
	struct sched *sched = &device->sched;
	struct sched_turn turn;

	if (device->runner->loss.busy_job && now_ns < device->health.careful_until_ns)
		return;
	if (sched_begin_turn(sched, now_ns, &turn)) {
		struct ticket *ticket = TICKET_OF(turn.job);

		ticket_begin_turn(ticket, turn.budget_ns);
		runner_grant(ticket->runner, ticket->id, &turn);
	} else if (sched_resting_until(sched)) {
		device_wake(device, sched_resting_until(sched));
	}
}

static void job_admit(struct device *device, struct ticket *ticket)
{
	struct runner *runner = device->runner;
	struct clq_error err;

	if (ticket->job.is_guest && runner_start(device, true, &runner, &err)) {
		ticket_finish(ticket, &err);
		return;
	}
	if (ticket->job.is_guest)
		list_append(&device->guests, &runner->link);
	runner_admit(runner, ticket);
	/* Most jobs are ready at once, and to ask would cost each a round trip. */
	if (!ticket->job.is_guest)
		sched_wake(&ticket->sched);
}

static void worker_feed(struct device *device, uint64_t now_ns)
{
	struct runner *runner = device->runner;
	struct sched *sched = &device->sched;
	struct sched_job *job;

	sched->budget_ns = device_budget_ns(device);
	sched->duty = device->settings.duty_percent / 100;
	sched->paused = device->daemon->paused;
	/* Frames that wait hold copies of descriptors, so no more are added to them. */
	while (!runner->channel.stream.queued_bytes && (job = sched_admit(sched)))
		job_admit(device, TICKET_OF(job));
	if (sched_wants_yield(sched)) {
		runner_yield(runner);
		LIST_EACH(link, &device->guests)
			runner_yield(GUEST_OF(link));
	}
	turn_offer(device, now_ns);
}

void device_advance(struct device *device)
{
	if (!device->settings.enabled && device->runner)
		runner_stop(device->runner);
	else if (!device->settings.enabled)
		recovery_evacuate(device);
	else if (!device->runner)
		worker_provide(device, clock_now_ns());
	else if (runner_is_ready(device->runner))
		worker_feed(device, clock_now_ns());
}

static uint64_t slices_count(struct device *device, struct ticket *ticket,
			     const struct turn_result *result)
{
	uint64_t device_ns = 0;

	for (size_t i = 0; i < result->slice_count; i++) {
		struct traced_slice traced = { result->slices[i], .budget_ns = result->budget_ns };

		if (ticket) {
			traced.job = ticket->id;
			traced.uid = (uint32_t)ticket->account->uid;
			ticket_count_slice(ticket, &traced.slice, result->budget_ns);
		}
		stats_count(&device->stats, &traced);
		device_ns += traced.slice.duration_ns;
	}
	return device_ns;
}

static void report_note(struct ticket *ticket, const struct worker_report *report)
{
	double progress = report->state == WORKER_DONE ? 1 : fmin(fmax(report->progress, 0), 1);

	ticket->device->stats.flops +=
		fmax(progress - ticket->info.progress, 0) * ticket->job.flops;
	progress_set(ticket, progress);
	if (report->rung != RUNG_AUTO)
		snprintf(ticket->info.rung, sizeof(ticket->info.rung), "%s",
			 rung_name(report->rung));
	recovery_after_report(ticket, report);
}

static void rate_learn(struct device *device, const struct ticket *ticket)
{
	double *rate = &device->cost_per_s[ticket->job.needs_f64];

	if (!ticket->info.retries && !ticket->job.is_guest &&
	    !(ticket->job.head.flags & WIRE_SUBMIT_TUNE))
		*rate = placement_learn_rate(
			*rate, ticket->job.cost,
			(double)(ticket->info.kernel_ns + ticket->info.transfer_ns) / NS_PER_S);
}

void device_end_turn(struct device *device, struct ticket *ticket, const struct turn_result *result)
{
	const struct worker_report *report = result->report;

	sched_end_turn(&device->sched, clock_now_ns(), slices_count(device, ticket, result));
	/* A cancelled job ends with the worker's WORKER_DROPPED, whatever its last turn says. */
	if (!ticket || (ticket->cancel_reason && report->state != WORKER_DONE))
		return;
	report_note(ticket, report);
	if (report->state == WORKER_DONE) {
		rate_learn(device, ticket);
		ticket_finish(ticket, NULL);
	} else if (report->state == WORKER_FAILED) {
		ticket_finish(ticket, &report->error);
	} else {
		if (report->state == WORKER_WAITING)
			sched_block(&ticket->sched);
		ticket_announce(ticket);
	}
}
