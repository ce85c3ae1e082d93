/*
 * A job is held until the daemon can take it, then sent, then ended. It goes back to being held
 * when the daemon is lost or its result has to be computed again.
 */
#ifndef LIB_JOB_H
#define LIB_JOB_H

#include "lib/conn.h"
#include "lib/stage.h"

/* What a job is to do. */
struct work {
	/* Fills *staged, which is all zeros, from subject. The job undoes it after a failure. */
	int (*stage)(struct staged *staged, struct clq_conn *conn, const void *subject,
		     struct clq_error *err);
	const void *subject;
	uint64_t repeat;
	const char *unverifiable; /* if CLQ_JOB_VERIFY is refused, the work's name: "a chain" */
};

/* The body of every clq_submit_* call. */
int client_job_submit(struct clq_conn *conn, const struct work *work,
		      const struct clq_job_options *options, struct clq_job **out,
		      struct clq_error *err);

/* Sends held jobs, as far as the socket and the limit on sent jobs allow. */
void client_jobs_send(struct clq_conn *conn);

/* Ends every held job with this error. */
void client_jobs_fail(struct clq_conn *conn, const struct clq_error *why);

/* For a connection that is closing: frees the jobs, but not their buffers. */
void client_jobs_free(struct clq_conn *conn);

#endif
