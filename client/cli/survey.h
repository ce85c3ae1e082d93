/* Trying every operation in every dtype on every device. */
#ifndef CLI_SURVEY_H
#define CLI_SURVEY_H

#include "cli/workload.h"

struct survey {
	struct task_setup setup; /* connected; a device in its options narrows the survey */
	uint32_t only_dtype;	 /* or CLQ_NONE */
	double seconds;		 /* for each trial; 0 runs the smallest size */
	bool tunes;		 /* the tiles, before each trial that they matter to */

	/* Hears of each trial. result is NULL if it failed. */
	void (*report)(struct survey *survey, const struct workload *workload, uint32_t dtype,
		       const struct workload_result *result, const struct clq_error *failure);
	void *context;

	unsigned failures;
};

/* Sets setup and only_dtype from the options. The caller then connects. */
int survey_configure(struct survey *survey, const struct args *args, const char *label,
		     struct clq_error *err);

/* A trial that fails is counted. Only what would fail all of the others too is an error. */
int survey_run(struct survey *survey, struct clq_error *err);

#endif
