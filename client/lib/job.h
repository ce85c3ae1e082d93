/*
 * A job is held until the daemon can take it, then sent, then ended. It goes back to being held
 * when the daemon is lost or its result has to be computed again.
 */
#ifndef LIB_JOB_H
#define LIB_JOB_H

#include "lib/conn.h"

/* Sends held jobs, as far as the socket and the limit on sent jobs allow. */
void client_jobs_send(struct clq_conn *conn);

/* Ends every held job with this error. */
void client_jobs_fail(struct clq_conn *conn, const struct clq_error *why);

/* For a connection that is closing: frees the jobs, but not their buffers. */
void client_jobs_free(struct clq_conn *conn);

#endif
