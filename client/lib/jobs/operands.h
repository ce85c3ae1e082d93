/*
 * A job's ops as the daemon gets them, with every tensor in shared memory, and the copies that
 * bring the caller's data there and back. These calls need the channel's lock.
 */
#ifndef LIB_JOBS_OPERANDS_H
#define LIB_JOBS_OPERANDS_H

#include "lib/memory/copy.h"
#include "lib/memory/staging.h"

/* An op whose tensors still lie where the caller has them. It has not been checked yet. */
struct described_op {
	struct wire_op op; /* without buffer ids */
	struct clq_buffer *buffers[WIRE_SLOTS];
	void *data[WIRE_SLOTS];
	const char *names[WIRE_SLOTS]; /* for messages, where the caller has named a tensor */
	bool unread[WIRE_SLOTS]; /* only the input's shape matters, so its memory is not touched */
	bool internal[WIRE_SLOTS]; /* the output is the worker's own, and needs only staging memory
				    */
	uint32_t more_copies;	   /* that the operation adds each way, after operands_from_op */
};

/* The references that one op holds. */
struct op_buffers {
	struct clq_buffer *slots[WIRE_SLOTS]; /* NULL while the tensor awaits staging memory */
	struct clq_buffer *destinations[WIRE_OUTPUTS]; /* the caller's for the outputs, or NULL */
};

struct operands {
	struct staging *staging;
	bool has_checkpoint;  /* the job will be cut into pieces, and may start at any of them */
	bool has_new_staging; /* no job has used its block of staging memory before */
	uint32_t count, inward_count, outward_count;
	struct wire_op *ops;
	struct op_buffers *buffers;
	struct copy *inward, *outward; /* made before the job is sent, and once it has succeeded */
};

const char *described_name(const struct described_op *described, enum wire_slot slot);

/* Makes room for so many ops, and so many copies each way. */
int operands_reserve(struct operands *operands, uint32_t ops, uint32_t copies,
		     struct clq_error *err);

/* Makes room for exactly one more op than there are, which starts as zeros. */
int operands_grow(struct operands *operands, struct clq_error *err);

/* Checks an op by itself and appends it. */
int operands_append(struct operands *operands, const struct described_op *described,
		    struct clq_error *err);

/* Packs a view, keeping its order of axes and its broadcasts. Returns the bytes to set aside. */
uint64_t operands_pack(struct wire_tensor *tensor, uint64_t offset_bytes);

/* Gives staging memory, of arbitrary contents, to every tensor that has no buffer yet. */
int operands_add_staging(struct operands *operands, struct clq_error *err);

/* Does all of the above for a job of one op, whose tensors may lie in ordinary memory. */
int operands_from_op(struct operands *operands, const struct described_op *described,
		     struct clq_error *err);

/*
 * Makes the inward copies, without the lock. A job that is first in line also gets the memory for
 * its outward ones now, which is quicker. A backlog must not take all of its memory at once.
 */
void operands_fill(const struct operands *operands, bool is_first);

/* Registers the buffers and brings the generations up to date, just before the ops are sent. */
void operands_publish(struct operands *operands);

/* Makes the device upload every input again. */
void operands_invalidate(struct operands *operands);

/* Why the daemon refused one of the buffers, or NULL. */
const struct clq_error *operands_refusal(const struct operands *operands);

/* Lets go of the buffers and frees the rest. It is due after a failure of any call above, too. */
void operands_release(struct operands *operands);

/* Leaves the buffers to a connection that is closing. It is harmless after operands_release. */
void operands_free(struct operands *operands);

#endif
