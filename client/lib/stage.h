/* An operation whose tensors all lie in shared memory, and the way back for its output. */
#ifndef LIB_STAGE_H
#define LIB_STAGE_H

#include "lib/describe.h"

#include <stdbool.h>

struct staged_op {
	struct wire_op op;
	struct clq_buffer *buffers[WIRE_SLOTS]; /* a reference for each tensor that is present */

	/* Where the caller wants the output. data is NULL if the job writes there itself. */
	struct {
		char *data;
		struct wire_tensor view;
		struct clq_buffer *buffer; /* a reference, or NULL for ordinary memory */
	} target;
};

/* Checks the operation, and copies those inputs that lie in ordinary memory. */
int staged_init(struct staged_op *staged, struct clq_conn *conn,
		const struct described_op *described, struct clq_error *err);

/* Delivers the output if the job succeeded, and lets go of the memory. */
void staged_fini(struct staged_op *staged, bool succeeded);

/* Registers the buffers and brings the generations up to date, before op is sent. */
void staged_publish(struct staged_op *staged);

/* Makes the device upload every input again. */
void staged_renew(struct staged_op *staged);

/* Why the daemon refused one of the buffers, or NULL. */
const struct clq_error *staged_refusal(const struct staged_op *staged);

#endif
