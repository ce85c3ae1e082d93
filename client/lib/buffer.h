/* Memory shared with the daemon: a sealed memfd, registered when a job first needs it. */
#ifndef LIB_BUFFER_H
#define LIB_BUFFER_H

#include "lib/uplink.h"

struct clq_buffer {
	struct list link;
	struct clq_conn *conn;
	size_t references; /* its creator, and unfinished jobs */
	uint64_t *tally;   /* if not NULL, a total that counts bytes while the buffer lives */

	int fd; /* kept, to register the buffer with a restarted daemon */
	char *data;
	uint64_t bytes;

	uint64_t id;
	uint64_t generation; /* 0 unless the caller has promised not to write */
	uint64_t session;    /* the uplink's when it was registered, or 0 */
	struct exchange registration;
	struct clq_error refusal; /* of the last registration, if its code is not 0 */
};

/* clq_buffer_create, for a caller that has entered the connection. */
int shared_create(struct clq_conn *conn, uint64_t bytes, struct clq_buffer **out,
		  struct clq_error *err);

struct clq_buffer *shared_retain(struct clq_buffer *buffer);
void shared_release(struct clq_buffer *buffer);

/* Makes the buffer known to the daemon, unless it is. The uplink must be ready. */
void shared_register(struct clq_buffer *buffer);

/* Makes any copy on a device stale. A promise not to write still stands. */
void shared_renew(struct clq_buffer *buffer);

/* For a connection that is closing. */
void shared_free_all(struct clq_conn *conn);

#endif
