/* Everything that a connection owns. All of it advances in connection_advance. */
#ifndef LIB_CONN_H
#define LIB_CONN_H

#include "lib/shadow.h"
#include "lib/uplink.h"

#define PRIORITY_COUNT (CLQ_PRIORITY_HIGH - CLQ_PRIORITY_LOW + 1)

struct clq_conn {
	struct uplink uplink; /* its monitor's lock guards all of this, with the buffers and jobs */
	pid_t pid;

	struct list buffers;
	uint64_t last_buffer_id, last_generation;
	struct shadow_pool shadows;

	struct list jobs;
	struct list held[PRIORITY_COUNT]; /* jobs yet to be sent, highest priority first */
	size_t unfinished_count, sent_count;
	bool news; /* a job has ended since the last clq_dispatch */
};

/* Around every public call. Entering takes the lock, or fails in a forked child. */
int connection_enter(struct clq_conn *conn, struct clq_error *err);
void connection_leave(struct clq_conn *conn);

/* Takes in answers and sends held jobs, without blocking. An error has failed every job. */
int connection_advance(struct clq_conn *conn, struct clq_error *err);

/* Lets go of the lock until it is worth advancing. Returns false if a signal handler ran. */
bool connection_sleep(struct clq_conn *conn, uint64_t until_ns);

#endif
