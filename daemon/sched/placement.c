#include "sched/placement.h"

#include <math.h>

/* A job of this much device time counts as much as all that was known before. */
#define TELLING_JOB_S 0.1

static int tier(const struct placement *device)
{
	return 2 * device->is_set_aside + device->is_cpu;
}

/* Jobs take turns, so no other job delays this one by more than this one's own cost. */
static double finish_s(const struct placement *device, double cost)
{
	return (cost + fmin(device->backlog_cost, cost * (double)device->backlog_jobs)) /
	       device->cost_per_s;
}

bool placement_prefers(const struct placement *a, const struct placement *b, double cost)
{
	return tier(a) != tier(b) ? tier(a) < tier(b) : finish_s(a, cost) < finish_s(b, cost);
}

double placement_guess_rate(bool is_cpu, double compute_units, double clock_mhz, bool f64)
{
	double per_cycle = is_cpu ? 32 : 128, f64_slowdown = is_cpu ? 2 : 8;

	return fmax(compute_units, 1) * fmax(clock_mhz, 100) * 1e6 * per_cycle /
	       (f64 ? f64_slowdown : 1);
}

double placement_learn_rate(double cost_per_s, double cost, double device_s)
{
	/* Short jobs measure overheads rather than speed, so they count for little. */
	double weight = pow(device_s / (device_s + TELLING_JOB_S), 2);

	if (cost <= 0 || device_s <= 0)
		return cost_per_s;
	return pow(cost_per_s, 1 - weight) * pow(cost / device_s, weight);
}
