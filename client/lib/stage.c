#include "lib/stage.h"

#include "lib/buffer.h"
#include "lib/shadow.h"
#include "lib/walk.h"
#include "wire/error.h"
#include "wire/op.h"

#include <string.h>

/* Checks the operation as if no two tensors shared memory, and adds the scratch tensor. */
static int operation_check(struct wire_op *op, struct clq_error *err)
{
	if (op->type == WIRE_OP_CONV && op->conv.steps > 1)
		op->tensors[WIRE_SCRATCH] = op->tensors[WIRE_OUT];
	for (enum wire_slot slot = 0; slot < WIRE_SLOTS; slot++)
		if (op->tensors[slot].dtype != CLQ_NONE)
			op->tensors[slot].buffer = slot + 1;
	return ops_check(op, 1, err);
}

static bool is_zero(struct clq_scalar scalar)
{
	return scalar.re == 0 && scalar.im == 0;
}

static bool slot_is_unread(const struct wire_op *op, enum wire_slot slot)
{
	return op->type == WIRE_OP_GEMM && slot < WIRE_OUT &&
	       is_zero(slot == WIRE_IN2 ? op->gemm.beta : op->gemm.alpha);
}

/* Leaves the slot with the caller's buffer, or with none if it needs a shadow. */
static int slot_place(struct staged_op *staged, const struct clq_conn *conn,
		      const struct described_op *described, enum wire_slot slot,
		      struct clq_error *err)
{
	struct wire_tensor *tensor = &staged->op.tensors[slot];
	struct clq_buffer *buffer = described->buffers[slot];
	const char *name = op_slot_name(&staged->op, slot);

	tensor->buffer = 0;
	if (slot_is_unread(&staged->op, slot)) {
		/* Only its shape matters, so one element of shadow will do. */
		memset(tensor->strides, 0, sizeof(tensor->strides));
		if (slot == WIRE_IN2)
			*tensor = (struct wire_tensor){ .dtype = CLQ_NONE };
		return 0;
	}
	if (!buffer && !described->data[slot] && slot != WIRE_SCRATCH && tensor_count(tensor))
		return error_set(err, CLQ_EINVAL, "%s has neither a buffer nor data", name);
	if (!buffer)
		return 0;
	if (buffer->conn != conn)
		return error_set(err, CLQ_EINVAL, "%s is in another connection's buffer", name);
	tensor->buffer = buffer->id;
	return tensor_check_bounds(name, tensor, buffer->bytes, err);
}

static bool output_overlaps(const struct wire_op *op)
{
	for (enum wire_slot slot = 0; slot < WIRE_OUT; slot++)
		if (tensors_overlap(&op->tensors[WIRE_OUT], &op->tensors[slot]))
			return true;
	return false;
}

/* Packs a view, keeping its order of axes and its broadcasts. Returns the bytes to set aside. */
static uint64_t shadow_lay_out(struct wire_tensor *tensor, uint64_t offset_bytes)
{
	uint64_t size = dtype_size(tensor->dtype);
	uint32_t axes[CLQ_MAX_RANK];
	int64_t count = 1;

	tensor_axes_by_stride(tensor, axes);
	for (uint32_t i = tensor->rank; i-- > 0;)
		if (tensor->strides[axes[i]]) {
			tensor->strides[axes[i]] = count;
			count *= tensor->shape[axes[i]] ? tensor->shape[axes[i]] : 1;
		}
	tensor->offset = (int64_t)(offset_bytes / size);
	size *= tensor_count(tensor) ? (uint64_t)count : 0;
	return (size + SHADOW_ALIGNMENT - 1) / SHADOW_ALIGNMENT * SHADOW_ALIGNMENT;
}

static bool needs_shadow(const struct wire_tensor *tensor)
{
	return tensor->dtype != CLQ_NONE && !tensor->buffer;
}

static int shadows_attach(struct staged_op *staged, struct clq_conn *conn,
			  const struct described_op *described, struct clq_error *err)
{
	struct clq_buffer *block;
	uint64_t bytes = 0, offset_bytes;
	bool needed = false;
	int rc;

	for (enum wire_slot slot = 0; slot < WIRE_SLOTS; slot++)
		if (needs_shadow(&staged->op.tensors[slot])) {
			bytes += shadow_lay_out(&staged->op.tensors[slot], bytes);
			needed = true;
		}
	if (!needed)
		return 0;
	rc = shadow_take(conn, bytes, &block, &offset_bytes, err);
	if (rc)
		return rc;
	for (enum wire_slot slot = 0; slot < WIRE_SLOTS; slot++) {
		struct wire_tensor *tensor = &staged->op.tensors[slot];

		if (!needs_shadow(tensor))
			continue;
		staged->buffers[slot] = shared_retain(block);
		tensor->buffer = block->id;
		tensor->offset += (int64_t)(offset_bytes / dtype_size(tensor->dtype));
		if (slot < WIRE_OUT && !slot_is_unread(&staged->op, slot))
			walk_copy(block->data, tensor, described->data[slot],
				  &described->op.tensors[slot]);
	}
	shared_release(block);
	return 0;
}

int staged_init(struct staged_op *staged, struct clq_conn *conn,
		const struct described_op *described, struct clq_error *err)
{
	struct clq_buffer *home = described->buffers[WIRE_OUT];
	struct wire_tensor *tensors = staged->op.tensors;
	int rc;

	memset(staged, 0, sizeof(*staged));
	memcpy(&staged->op, &described->op, sizeof(staged->op));
	rc = operation_check(&staged->op, err);
	for (enum wire_slot slot = 0; slot < WIRE_SLOTS && !rc; slot++)
		if (tensors[slot].dtype != CLQ_NONE)
			rc = slot_place(staged, conn, described, slot, err);
	if (rc)
		return rc;
	if (!home || output_overlaps(&staged->op)) {
		staged->target.data = home ? home->data : described->data[WIRE_OUT];
		staged->target.view = tensors[WIRE_OUT];
		tensors[WIRE_OUT].buffer = 0;
	}
	rc = shadows_attach(staged, conn, described, err);
	if (rc)
		return rc;
	for (enum wire_slot slot = 0; slot < WIRE_SLOTS; slot++)
		if (tensors[slot].dtype != CLQ_NONE && !staged->buffers[slot])
			staged->buffers[slot] = shared_retain(described->buffers[slot]);
	staged->target.buffer = home ? shared_retain(home) : NULL;
	return 0;
}

void staged_fini(struct staged_op *staged, bool succeeded)
{
	if (succeeded && staged->target.data)
		walk_copy(staged->target.data, &staged->target.view,
			  staged->buffers[WIRE_OUT]->data, &staged->op.tensors[WIRE_OUT]);
	/* Even a job that failed may have written to it. */
	if (staged->target.buffer)
		shared_renew(staged->target.buffer);
	shared_release(staged->target.buffer);
	for (enum wire_slot slot = 0; slot < WIRE_SLOTS; slot++)
		shared_release(staged->buffers[slot]);
}

void staged_publish(struct staged_op *staged)
{
	for (enum wire_slot slot = 0; slot < WIRE_SLOTS; slot++) {
		if (!staged->buffers[slot])
			continue;
		shared_register(staged->buffers[slot]);
		if (slot < WIRE_OUT)
			staged->op.tensors[slot].generation = staged->buffers[slot]->generation;
	}
}

void staged_renew(struct staged_op *staged)
{
	for (enum wire_slot slot = 0; slot < WIRE_OUT; slot++)
		if (staged->buffers[slot])
			shared_renew(staged->buffers[slot]);
}

const struct clq_error *staged_refusal(const struct staged_op *staged)
{
	for (enum wire_slot slot = 0; slot < WIRE_SLOTS; slot++)
		if (staged->buffers[slot] && staged->buffers[slot]->refusal.code)
			return &staged->buffers[slot]->refusal;
	return NULL;
}
