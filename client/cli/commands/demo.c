#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/launch.h"
#include "cli/screen.h"
#include "cli/workload.h"

#include <inttypes.h>

#define WORKLOAD_S 1.0

static const struct act {
	const struct workload *workload;
	uint32_t dtype, fallback_dtype; /* the second is for a device without f64 */
	const char *title, *size_name;
} acts[] = {
	{ &workload_product, CLQ_C128, CLQ_C64, "matrix product", "order" },
	{ &workload_alexnet, CLQ_F32, CLQ_NONE, "AlexNet's 5 layers", "batch" },
	{ &workload_alexnet, CLQ_F16, CLQ_NONE, "AlexNet's 5 layers", "batch" },
	{ &workload_batch_norm, CLQ_F32, CLQ_NONE, "batch-norm statistics", "batch" },
};

static void row_print(const struct act *act, uint32_t dtype, const struct workload_result *result)
{
	const struct clq_job_info *info = &result->info;
	double run_s = (double)info->run_ns / 1e9;
	char title[64];

	if (act == acts) {
		screen_line(stdout, "%s, with a budget of %g ms for each slice", info->device,
			    (double)info->budget_ns / 1e6);
		printf("\n%-36s %7s %12s %6s %8s %4s\n", "WORKLOAD", "TIME", "RATE", "SLICES",
		       "LONGEST", "OVER");
	}
	snprintf(title, sizeof(title), "%s, %s, %s %" PRId64, act->title, clq_dtype_name(dtype),
		 act->size_name, result->scale);
	printf("%-36s %7s %12s %6" PRIu64 " %8s %4" PRIu64 "\n", title, phrase_duration(run_s).text,
	       workload_rate(act->workload, result, run_s).text, info->slices,
	       phrase_duration((double)info->longest_slice_ns / 1e9).text, info->over_budget);
	if (info->retries)
		printf("  (after %" PRIu64 " retries)\n", info->retries);
	fflush(stdout);
}

static void summary_print(const json_t *rows)
{
	double slices = 0, over = 0, longest_ms = 0;

	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);

		slices += field_number(row, "slices");
		over += field_number(row, "over_budget");
		if (field_number(row, "longest_slice_ms") > longest_ms)
			longest_ms = field_number(row, "longest_slice_ms");
	}
	printf("\nEvery result passed its check on the host.\n"
	       "%.0f slices, %.0f over the budget of %g ms; the longest took %s.\n",
	       slices, over, field_number(json_array_get(rows, 0), "budget_ms"),
	       phrase_duration(longest_ms / 1e3).text);
}

static int acts_run(const struct task_setup *setup, bool json, struct clq_error *err)
{
	json_t *rows = json_array();
	int rc = 0;

	for (const struct act *act = acts; act < acts + COUNT_OF(acts); act++) {
		struct workload_result result;
		uint32_t dtype = act->dtype;

		rc = workload_run_for(act->workload, dtype, WORKLOAD_S, setup, &result, err);
		if (rc == CLQ_ENODEVICE && (dtype = act->fallback_dtype))
			rc = workload_run_for(act->workload, dtype, WORKLOAD_S, setup, &result,
					      err);
		if (rc)
			break;
		json_array_append_new(rows, workload_figures(act->workload, dtype, &result));
		if (!json)
			row_print(act, dtype, &result);
	}
	if (!rc && json)
		print_json(rows);
	else if (!rc)
		summary_print(rows);
	json_decref(rows);
	return rc;
}

static int run(const struct args *args, struct clq_error *err)
{
	const char *socket = args->values[OPT_SOCKET];
	struct temporary_daemon daemon = { 0 };
	struct task_setup setup;
	int rc = task_setup_init(&setup, args, err);

	if (rc)
		return rc;
	setup.options.flags = CLQ_JOB_VERIFY;
	setup.options.label = "clq demo";
	interrupt_defer();
	if (!socket) {
		rc = launch_temporary(&daemon, err);
		socket = daemon.socket;
	}
	if (!rc)
		rc = reach_open(&setup.reach, socket, err);
	if (!rc)
		rc = acts_run(&setup, args->values[OPT_JSON], err);
	reach_close(&setup.reach);
	launch_temporary_stop(&daemon);
	interrupt_allow();
	return rc;
}

const struct command command_demo = {
	.name = "demo",
	.summary = "Runs and checks three real workloads, and shows how they were sliced",
	.details = "They are a complex matrix product, AlexNet's convolutions, and batch-norm\n"
		   "statistics, each sized to take about a second. Without --socket, the demo\n"
		   "starts a daemon of its own, with default settings and no saved calibration.",
	.example = "clq demo --budget-ms 4",
	.options = TAKES(DEVICE) | TAKES(PRIORITY) | TAKES(BUDGET_MS) | TAKES(QUIET) | TAKES(JSON),
	.run = run,
};
