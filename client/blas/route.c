#include "blas/route.h"

#include "blas/host.h"
#include "blas/offload.h"
#include "blas/settings.h"
#include "common/os/clock.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* After a failure the daemon is left alone for a second, and this many times the time lost. */
#define REST_FACTOR 10
/* A smaller call is itself the cheapest way to time the host. */
#define PROBE_FROM_PRODUCTS 50

/* Each dtype has its own, since a device without doubles still serves floats. */
static struct {
	_Atomic uint64_t rest_until_ns;
	_Atomic double host_speed; /* by host_probe */
} dtypes[BLAS_DTYPE_LIMIT];

/* While the host is timed, the calls that it makes itself are left to it. */
static _Thread_local bool is_inside_host;

static double seconds_since(uint64_t start_ns)
{
	return (double)(clock_now_ns() - start_ns) / NS_PER_S;
}

static struct history *history_of(const struct blas_call *call)
{
	return &call->entry->routine->histories[call->entry->dtype];
}

static struct choice host_because(const char *reason)
{
	return (struct choice){ .reason = reason };
}

static struct choice device_because(const char *reason)
{
	return (struct choice){ .is_device = true, .reason = reason };
}

static void choice_tell(const struct blas_call *call, struct choice choice)
{
	char text[128], times[96] = "";

	if (!blas_settings()->is_verbose)
		return;
	call_describe(call, text, sizeof(text));
	if (choice.device_s > 0)
		snprintf(times, sizeof(times), " (expected: host %.1f ms, device %.1f ms)",
			 choice.host_s * 1e3, choice.device_s * 1e3);
	blas_say("%s: %s: %s%s", text, choice.is_device ? "device" : "host", choice.reason, times);
}

static struct choice failure_note(const struct blas_call *call, uint64_t start_ns,
				  const struct clq_error *err)
{
	static _Atomic uint64_t warned;
	uint64_t bit = UINT64_C(1) << ((unsigned)-err->code % 64), now_ns = clock_now_ns();

	dtypes[call->entry->dtype].rest_until_ns =
		now_ns + NS_PER_S + REST_FACTOR * (now_ns - start_ns);
	if (!(atomic_fetch_or(&warned, bit) & bit))
		blas_say("%s; using the host's BLAS", err->message);
	return host_because(err->message);
}

static int device_run(struct route *route, struct clq_error *err)
{
	const struct blas_call *call = &route->call;
	struct tally *tally = blas_settings()->tally;
	int rc = call->entry->routine->run(call, err);

	route->is_finished = rc == BLAS_HOST_FINISHED;
	if (!rc && tally)
		tally->blas_calls_sent++;
	return rc;
}

static double host_speed(const struct route *route)
{
	const struct blas_call *call = &route->call;
	_Atomic double *speed = &dtypes[call->entry->dtype].host_speed;
	double probe_flops = call_work(call, pow(HOST_PROBE_ORDER, 3), 0).flops;

	if (route->work.flops < PROBE_FROM_PRODUCTS * probe_flops ||
	    rates_know_host(history_of(call), &route->work))
		return 0;
	if (*speed == 0)
		*speed = host_probe(call);
	return *speed;
}

/* Sends the call if the rates are for that. The choice says who has it in the end. */
static struct choice rates_follow(struct route *route, struct clq_error *err)
{
	const struct blas_call *call = &route->call;
	struct speeds speeds = { .host = host_speed(route) };
	uint64_t start_ns = clock_now_ns();
	struct choice choice;

	if (rates_leave_hope(history_of(call), &route->work, speeds) &&
	    offload_speed(call_is_double(call), &speeds.device, err))
		return failure_note(call, start_ns, err);
	choice = rates_choose(history_of(call), &route->work, speeds);
	if (!choice.is_device)
		return choice;
	start_ns = clock_now_ns();
	if (device_run(route, err))
		return failure_note(call, start_ns, err);
	rates_learn_device(history_of(call), &route->work, speeds, seconds_since(start_ns));
	return choice;
}

/* For a call that is large enough to be considered. */
static struct choice device_offer(struct route *route, struct clq_error *err)
{
	const struct blas_call *call = &route->call;
	uint64_t start_ns = clock_now_ns();
	struct choice choice;

	if (start_ns < dtypes[call->entry->dtype].rest_until_ns)
		return host_because("a job failed a short while ago");
	if (blas_settings()->min_flops >= 0)
		return device_run(route, err) ? failure_note(call, start_ns, err)
					      : device_because("it reaches CLQ_BLAS_MIN_FLOPS");
	choice = rates_follow(route, err);
	if (!choice.is_device && !route->is_finished) {
		route->host_start_ns = clock_now_ns();
		is_inside_host = true;
	}
	return choice;
}

/* A BLAS cannot report a failure, and to return would pass the old data off as the result. */
static struct choice device_insist(struct route *route, struct clq_error *err)
{
	if (device_run(route, err) < 0) {
		blas_say("%s; there is no BLAS on the host to do the work instead", err->message);
		abort();
	}
	return device_because("the host has no such routine");
}

/* Why a valid call that has work to do is not even considered, or NULL. */
static const char *reason_to_keep(const struct route *route)
{
	const struct blas_settings *settings = blas_settings();

	if (settings->is_inside_daemon)
		return "the caller is the daemon";
	if (settings->min_flops >= 0)
		return route->work.flops < settings->min_flops ? "it is below CLQ_BLAS_MIN_FLOPS"
							       : NULL;
	if (route->work.flops < RATES_LEAST_FLOPS)
		return "it is too small";
	return is_inside_host ? "it is part of another call" : NULL;
}

/* Like any BLAS call, it is no cancellation point. */
static struct choice device_consider(struct route *route, bool has_host, struct clq_error *err)
{
	struct choice choice;
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	choice = has_host ? device_offer(route, err) : device_insist(route, err);
	pthread_setcancelstate(cancel_state, NULL);
	return choice;
}

/* Does the call on the device, or says why not. The host judges a bad call for itself. */
static bool device_takes(struct route *route, bool has_host, bool is_valid)
{
	const struct blas_call *call = &route->call;
	struct choice choice;
	struct clq_error err;

	if (!is_valid)
		choice = host_because("an argument is not valid");
	else if (!call->entry->routine->measure(call, &route->work))
		choice = host_because("there is nothing to compute");
	else
		choice = host_because(has_host ? reason_to_keep(route) : NULL);
	if (!choice.reason)
		choice = device_consider(route, has_host, &err);
	choice_tell(call, choice);
	return choice.is_device || route->is_finished;
}

void *route_begin(struct route *route, struct blas_entry *entry, int layout, void *const *arguments,
		  const void *caller)
{
	struct blas_call *call = &route->call;
	int saved_errno = errno, bad_place;
	bool has_host = host_find(entry, caller), is_done;

	route->host_start_ns = 0;
	route->is_finished = false;
	call_read(call, entry, layout, arguments);
	bad_place = call_bad_place(call);
	is_done = device_takes(route, has_host, bad_place < 0);
	errno = saved_errno;
	if (is_done)
		return NULL;
	if (entry->host)
		return entry->host;
	if (has_host && call->layout == BLAS_COLUMN_MAJOR)
		host_call(entry->host_in_fortran, call);
	else if (bad_place >= 0)
		host_reject(call, bad_place);
	else
		call_set_info(call, 0);
	return NULL;
}

void route_end(struct route *route)
{
	if (!route->host_start_ns)
		return;
	is_inside_host = false;
	rates_learn_host(history_of(&route->call), &route->work,
			 seconds_since(route->host_start_ns));
}
