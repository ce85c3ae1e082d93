/* A job's operations with all their tensors in shared memory, and the way back for the outputs. */
#ifndef LIB_STAGE_H
#define LIB_STAGE_H

#include "lib/describe.h"

#include <stdbool.h>

/* The memory behind one operation. */
struct backing {
	struct clq_buffer *buffers[WIRE_SLOTS]; /* a reference; NULL until a shadow is attached */

	/* Where the caller wants the output. data is NULL if nothing is to be copied there. */
	struct {
		char *data;
		struct wire_tensor view;
		struct clq_buffer *buffer; /* a reference, or NULL for ordinary memory */
	} target;
};

/* Bytes to copy out of a backing's buffer when the job has succeeded. */
struct handback {
	void *to;
	const void *from;
	size_t bytes;
};

struct staged {
	uint32_t count, handback_count;
	struct handback *handbacks;
	struct wire_op *ops;
	struct backing *backings;
};

/* Makes room for so many ops. The calls up to staged_fini leave it to the caller if they fail. */
int staged_init(struct staged *staged, uint32_t room, struct clq_error *err);

/* Checks an operation by itself and appends it. What is in no buffer still needs a shadow. */
int staged_append(struct staged *staged, const struct clq_conn *conn,
		  const struct described_op *described, struct clq_error *err);

/* Gives a shadow, of arbitrary contents, to every tensor that has no buffer yet. */
int staged_attach_shadows(struct staged *staged, struct clq_conn *conn, struct clq_error *err);

/* All of the above for a job of one operation, whose tensors may lie in ordinary memory. */
int staged_init_single(struct staged *staged, struct clq_conn *conn,
		       const struct described_op *described, struct clq_error *err);

/* Delivers the outputs if the job succeeded, and lets go of the memory. */
void staged_fini(struct staged *staged, bool succeeded);

/* For a connection that is closing: leaves the buffers alone. Harmless after staged_fini. */
void staged_free(struct staged *staged);

/* Registers the buffers and brings the generations up to date, before the ops are sent. */
void staged_publish(struct staged *staged);

/* Makes the device upload every input again. */
void staged_renew(struct staged *staged);

/* Why the daemon refused one of the buffers, or NULL. */
const struct clq_error *staged_refusal(const struct staged *staged);

#endif
