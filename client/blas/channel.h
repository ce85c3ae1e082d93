/* A connection with a shared buffer, lent to one call at a time and kept for the next. */
#ifndef BLAS_CHANNEL_H
#define BLAS_CHANNEL_H

#include <clq.h>
#include <sys/types.h>

struct channel {
	struct clq_conn *conn;
	struct clq_buffer *buffer;
	uint64_t bytes;
	pid_t owner;
};

/* Lends a channel whose buffer holds at least this much. From any thread, and after fork. */
int channel_take(uint64_t bytes, struct channel **out, struct clq_error *err);

/* Either ends the loan. */
void channel_return(struct channel *channel);
void channel_destroy(struct channel *channel);

/* Makes the next loan use fresh memory. */
void channel_drop_buffer(struct channel *channel);

#endif
