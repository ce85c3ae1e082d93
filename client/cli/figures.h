/* What the command tells of a job that has ended. */
#ifndef CLI_FIGURES_H
#define CLI_FIGURES_H

#include <clq.h>
#include <jansson.h>

/* What a person should know of a finished job, on standard error. */
void figures_remark(const struct clq_job_info *info);

/* The object that --json prints. */
json_t *figures_of(const struct clq_job_info *info);

#endif
