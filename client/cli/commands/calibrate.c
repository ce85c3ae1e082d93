#include "cli/command.h"
#include "cli/screen.h"
#include "cli/survey.h"

#include <inttypes.h>
#include <string.h>

#define CALIBRATE_S 0.25
#define BENCH_S 1.0
#define SURVEY_OPTIONS                                                                             \
	(TAKES(DEVICE) | TAKES(DTYPE) | TAKES(PRIORITY) | TAKES(BUDGET_MS) | TAKES(QUIET) |        \
	 TAKES(JSON))

struct calibration {
	json_t *rows; /* with --json */
	char device[sizeof(((struct clq_job_info *)NULL)->device)];
};

static void row_print(const struct workload *workload, uint32_t dtype,
		      const struct workload_result *result)
{
	const struct clq_job_info *info = &result->info;
	double kernel_s = (double)info->kernel_ns / 1e9;
	double moved_bytes = (double)(info->uploaded_bytes + info->downloaded_bytes);
	struct phrase rate = workload_rate(workload, result, kernel_s);

	screen_line(stdout, "  %-7s %-5s %-7s %13s %11s %9s %7" PRIu64 " %5" PRIu64, workload->name,
		    clq_dtype_name(dtype), info->rung, rate.text,
		    phrase_rate(moved_bytes / ((double)info->transfer_ns / 1e9), "B").text,
		    phrase_duration((double)info->longest_slice_ns / 1e9).text, info->slices,
		    info->over_budget);
}

static void report(struct survey *survey, const struct workload *workload, uint32_t dtype,
		   const struct workload_result *result, const struct clq_error *failure)
{
	struct calibration *calibration = survey->context;

	if (!result) {
		screen_line(stderr, "clq: %s in %s: %s", workload->name, clq_dtype_name(dtype),
			    failure->message);
	} else if (calibration->rows) {
		json_array_append_new(calibration->rows, workload_figures(workload, dtype, result));
	} else {
		if (strcmp(calibration->device, result->info.device) != 0) {
			memcpy(calibration->device, result->info.device,
			       sizeof(calibration->device));
			screen_line(stdout, "%s, budget %g ms", calibration->device,
				    (double)result->info.budget_ns / 1e6);
			printf("  %-7s %-5s %-7s %13s %11s %9s %7s %5s\n", "OP", "DTYPE", "RUNG",
			       "KERNELS", "TRANSFERS", "LONGEST", "SLICES", "OVER");
		}
		row_print(workload, dtype, result);
		fflush(stdout);
	}
}

static int measure(const struct args *args, const char *label, double seconds, uint32_t flags,
		   struct clq_error *err)
{
	struct calibration calibration = { 0 };
	struct survey survey = { .seconds = seconds, .report = report, .context = &calibration };
	int rc;

	if (survey_configure(&survey, args, label, err))
		return CLQ_EINVAL;
	survey.setup.options.flags |= flags & CLQ_JOB_VERIFY;
	survey.tunes = flags & CLQ_JOB_TUNE;
	calibration.rows = args->values[OPT_JSON] ? json_array() : NULL;
	rc = reach_open(&survey.setup.reach, args->values[OPT_SOCKET], err);
	if (!rc)
		rc = survey_run(&survey, err);
	if (!rc && calibration.rows)
		print_json(calibration.rows);
	if (!rc && survey.failures)
		rc = fail(err, CLQ_EDEVICE, "%u of the jobs failed; `clq doctor` tells more",
			  survey.failures);
	json_decref(calibration.rows);
	reach_close(&survey.setup.reach);
	return rc;
}

static int calibrate_run(const struct args *args, struct clq_error *err)
{
	return measure(args, "clq calibrate", CALIBRATE_S, CLQ_JOB_TUNE, err);
}

static int bench_run(const struct args *args, struct clq_error *err)
{
	return measure(args, "clq bench", BENCH_S, CLQ_JOB_VERIFY, err);
}

const struct command command_calibrate = {
	.name = "calibrate",
	.summary = "Finds each device's fastest tiles, and measures each operation and dtype",
	.details =
		"The daemon saves what it learns. This is optional, and changes no result: without\n"
		"it, tiles are chosen by the device's limits and the job's shape alone.",
	.example = "clq calibrate --device 0 --dtype f32",
	.options = SURVEY_OPTIONS,
	.run = calibrate_run,
};

const struct command command_bench = {
	.name = "bench",
	.summary = "Times longer jobs, checks them, and counts the slices over the budget",
	.details = "Each operation runs in each dtype for about a second, on random data.\n"
		   "To compare with other libraries, run `make bench` in the source tree.",
	.example = "clq bench --dtype f32 --budget-ms 8",
	.options = SURVEY_OPTIONS,
	.run = bench_run,
};
