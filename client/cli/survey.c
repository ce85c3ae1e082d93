#include "cli/survey.h"

#include <string.h>

/* Each candidate tile runs a job of this length a few times. */
#define TUNING_S 0.06

static const struct {
	const struct workload *workload;
	uint32_t last_dtype;
} operations[] = {
	{ &workload_product, CLQ_C128 },
	{ &workload_layer, CLQ_F64 },
	{ &workload_mean, CLQ_C128 },
};

int survey_configure(struct survey *survey, const struct args *args, const char *label,
		     struct clq_error *err)
{
	int rc = task_setup_init(&survey->setup, args, err);

	survey->setup.options.label = label;
	return rc ? rc : task_dtype_option(args, &survey->only_dtype, err);
}

/* Products have tiles for f32 and for f64, which the other dtypes share. */
static int tiles_tune(const struct survey *survey, struct task_setup setup,
		      const struct workload *workload, uint32_t dtype, struct clq_error *err)
{
	struct workload_result result;

	if (!survey->tunes || workload == &workload_mean ||
	    !(survey->only_dtype || dtype == CLQ_F32 || dtype == CLQ_F64))
		return 0;
	setup.options.flags |= CLQ_JOB_TUNE;
	return workload_run_for(workload, dtype, TUNING_S, &setup, &result, err);
}

static int trial_run(struct survey *survey, const struct task_setup *setup,
		     const struct workload *workload, uint32_t dtype, struct clq_error *err)
{
	struct workload_result result;
	int rc = tiles_tune(survey, *setup, workload, dtype, err);

	if (!rc)
		rc = survey->seconds > 0 ? workload_run_for(workload, dtype, survey->seconds, setup,
							    &result, err)
					 : workload_run(workload, dtype, workload->least_scale,
							setup, &result, err);
	if (rc == CLQ_ECANCELLED || failure_status(rc) > STATUS_FAILED)
		return rc;
	/* Which device a name means is the daemon's business, so a lack of f64 shows only here. */
	if (rc == CLQ_ENODEVICE && !survey->only_dtype && (dtype == CLQ_F64 || dtype == CLQ_C128))
		return 0;
	survey->failures += rc != 0;
	survey->report(survey, workload, dtype, rc ? NULL : &result, err);
	return 0;
}

static int device_survey(struct survey *survey, const char *device, struct clq_error *err)
{
	struct task_setup setup = survey->setup;
	int rc = 0;

	setup.options.device = device;
	for (size_t i = 0; i < COUNT_OF(operations); i++)
		for (uint32_t dtype = CLQ_F16; dtype <= operations[i].last_dtype && !rc; dtype++)
			if (!survey->only_dtype || dtype == survey->only_dtype)
				rc = trial_run(survey, &setup, operations[i].workload, dtype, err);
	return rc;
}

int survey_run(struct survey *survey, struct clq_error *err)
{
	json_t *devices;
	int rc;

	if (survey->setup.options.device)
		return device_survey(survey, survey->setup.options.device, err);
	rc = reach_devices(survey->setup.reach.conn, &devices, err);
	for (size_t i = 0; i < json_array_size(devices) && !rc; i++) {
		const json_t *device = json_array_get(devices, i);
		char index[24];

		snprintf(index, sizeof(index), "%.0f", field_number(device, "index"));
		if (strcmp(field_text(device, "state"), "disabled") != 0)
			rc = device_survey(survey, index, err);
	}
	json_decref(devices);
	return rc;
}
