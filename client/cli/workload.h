/* Jobs on random data whose size follows one number, for demo, calibrate and doctor. */
#ifndef CLI_WORKLOAD_H
#define CLI_WORKLOAD_H

#include "cli/phrase.h"
#include "cli/task.h"

struct workload {
	const char *name;
	uint32_t parts; /* the jobs that it consists of */
	int64_t least_scale, most_scale;
	double power; /* the work grows as the scale to this power */
	/* The inputs are dense and have no memory yet. */
	struct task (*part)(uint32_t index, uint32_t dtype, int64_t scale);
};

/* The product of column-major matrices; the scale is their order. */
extern const struct workload workload_product;
/* AlexNet's five convolution layers, or only its third; the scale is the batch. */
extern const struct workload workload_alexnet, workload_layer;
/* Mean and variance over axes 0,2,3 of N x 256 x 56 x 56, or just the mean; the scale is N. */
extern const struct workload workload_batch_norm, workload_mean;

struct workload_result {
	int64_t scale;
	struct clq_job_info info; /* of all parts together */
	double flops, input_bytes;
};

int workload_run(const struct workload *workload, uint32_t dtype, int64_t scale,
		 const struct task_setup *setup, struct workload_result *result,
		 struct clq_error *err);

/* Finds by short trials the scale that keeps the device busy for that long, and runs it. */
int workload_run_for(const struct workload *workload, uint32_t dtype, double seconds,
		     const struct task_setup *setup, struct workload_result *result,
		     struct clq_error *err);

/* In bytes for a reduction, which memory limits, and else in operations. */
struct phrase workload_rate(const struct workload *workload, const struct workload_result *result,
			    double seconds);

/* What --json prints for it. */
json_t *workload_figures(const struct workload *workload, uint32_t dtype,
			 const struct workload_result *result);

#endif
