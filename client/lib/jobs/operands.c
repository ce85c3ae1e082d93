#include "lib/jobs/operands.h"

#include "common/base/arith.h"
#include "common/base/error.h"
#include "common/shapes/rules.h"
#include "common/shapes/tensor.h"

#include <stdlib.h>
#include <string.h>

const char *described_name(const struct described_op *described, enum wire_slot slot)
{
	return described->names[slot] ? described->names[slot] : op_slot_name(&described->op, slot);
}

int operands_reserve(struct operands *operands, uint32_t ops, uint32_t copies,
		     struct clq_error *err)
{
	operands->ops = calloc(ops, sizeof(*operands->ops));
	operands->buffers = calloc(ops, sizeof(*operands->buffers));
	operands->inward = malloc(2 * sizeof(*operands->inward) * MAX(copies, 1));
	if (!operands->ops || !operands->buffers || !operands->inward)
		return error_set(err, CLQ_ENOMEM, "no memory for a job");
	operands->outward = operands->inward + copies;
	return 0;
}

int operands_grow(struct operands *operands, struct clq_error *err)
{
	size_t count = operands->count + 1;
	struct wire_op *ops = reallocarray(operands->ops, count, sizeof(*ops));
	struct op_buffers *buffers = reallocarray(operands->buffers, count, sizeof(*buffers));

	operands->ops = ops ? ops : operands->ops;
	operands->buffers = buffers ? buffers : operands->buffers;
	if (!ops || !buffers)
		return error_set(err, CLQ_ENOMEM, "no memory for a job");
	memset(&ops[count - 1], 0, sizeof(*ops));
	memset(&buffers[count - 1], 0, sizeof(*buffers));
	return 0;
}

/* Gives the tensor the id of the caller's buffer, or 0 if it needs staging memory. */
static int slot_place(struct wire_op *op, const struct shared_memory *memory,
		      const struct described_op *described, enum wire_slot slot,
		      struct clq_error *err)
{
	struct wire_tensor *tensor = &op->tensors[slot];
	struct clq_buffer *buffer = described->buffers[slot];
	const char *name = described_name(described, slot);

	if (described->unread[slot]) {
		/* It is left out if it may be, and otherwise becomes one element, broadcast. */
		memset(tensor->strides, 0, sizeof(tensor->strides));
		if (slot >= op_rules(op->type)->required_inputs)
			*tensor = (struct wire_tensor){ .dtype = CLQ_NONE };
		return 0;
	}
	if (!buffer && !described->data[slot] && slot != WIRE_SCRATCH &&
	    !described->internal[slot] && tensor_count(tensor))
		return error_set(err, CLQ_EINVAL, "%s has neither a buffer nor data", name);
	if (!buffer)
		return 0;
	if (buffer->memory != memory)
		return error_set(err, CLQ_EINVAL, "%s is in another connection's buffer", name);
	tensor->buffer = buffer->id;
	return tensor_check_bounds(name, tensor, buffer->bytes, err);
}

int operands_append(struct operands *operands, const struct described_op *described,
		    struct clq_error *err)
{
	struct op_buffers *buffers = &operands->buffers[operands->count];
	struct wire_op *op = &operands->ops[operands->count];
	int rc;

	memcpy(op, &described->op, sizeof(*op));
	/* The wire allows this flag, but a descriptor may not have it. */
	if (op->flags & WIRE_OP_INTERMEDIATE)
		return error_set(err, CLQ_EINVAL, "%s: unknown flags %#x", op_name(op->type),
				 WIRE_OP_INTERMEDIATE);
	rc = op_check(op, err);
	for (enum wire_slot slot = 0; slot < WIRE_SLOTS && !rc; slot++)
		if (op->tensors[slot].dtype != CLQ_NONE)
			rc = slot_place(op, operands->staging->memory, described, slot, err);
	if (rc)
		return rc;
	for (enum wire_slot slot = 0; slot < WIRE_SLOTS; slot++)
		if (op->tensors[slot].buffer)
			buffers->slots[slot] = shared_retain(described->buffers[slot]);
	for (uint32_t i = 0; i < WIRE_OUTPUTS; i++)
		if (buffers->slots[WIRE_OUT + i])
			buffers->destinations[i] = shared_retain(buffers->slots[WIRE_OUT + i]);
	operands->count++;
	return 0;
}

uint64_t operands_pack(struct wire_tensor *tensor, uint64_t offset_bytes)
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
	/* Even an empty tensor must lie in a buffer. */
	size *= tensor_count(tensor) ? (uint64_t)count : 1;
	return (uint64_t)round_up((int64_t)size, STAGING_ALIGNMENT);
}

static bool needs_staging(const struct wire_tensor *tensor)
{
	return tensor->dtype != CLQ_NONE && !tensor->buffer;
}

/* The tensors of all ops, and their buffers, are numbered from 0 to count * WIRE_SLOTS. */
static struct wire_tensor *tensor_at(const struct operands *operands, uint32_t i)
{
	return &operands->ops[i / WIRE_SLOTS].tensors[i % WIRE_SLOTS];
}

static struct clq_buffer **buffer_at(const struct operands *operands, uint32_t i)
{
	return &operands->buffers[i / WIRE_SLOTS].slots[i % WIRE_SLOTS];
}

int operands_add_staging(struct operands *operands, struct clq_error *err)
{
	struct clq_buffer *block;
	uint64_t bytes = 0, offset_bytes;
	int rc;

	for (uint32_t i = 0; i < operands->count * WIRE_SLOTS; i++)
		if (needs_staging(tensor_at(operands, i)))
			bytes += operands_pack(tensor_at(operands, i), bytes);
	if (!bytes)
		return 0;
	rc = staging_take(operands->staging, bytes, &block, &offset_bytes, err);
	if (rc)
		return rc;
	operands->has_new_staging = !block->session;
	for (uint32_t i = 0; i < operands->count * WIRE_SLOTS; i++) {
		struct wire_tensor *tensor = tensor_at(operands, i);

		if (!needs_staging(tensor))
			continue;
		*buffer_at(operands, i) = shared_retain(block);
		tensor->buffer = block->id;
		tensor->offset += (int64_t)(offset_bytes / dtype_size(tensor->dtype));
	}
	shared_release(block);
	return 0;
}

static bool output_overlaps(const struct wire_op *op, enum wire_slot output)
{
	for (enum wire_slot slot = 0; slot < WIRE_OUT; slot++)
		if (tensors_overlap(&op->tensors[output], &op->tensors[slot]))
			return true;
	return false;
}

int operands_from_op(struct operands *operands, const struct described_op *described,
		     struct clq_error *err)
{
	int rc = operands_reserve(operands, 1, WIRE_OUT + described->more_copies, err);

	if (!rc)
		rc = operands_append(operands, described, err);
	if (rc)
		return rc;
	struct clq_buffer **slots = operands->buffers->slots;
	struct wire_tensor *sent = operands->ops->tensors;
	const struct wire_tensor *given = described->op.tensors;

	/* A job never writes its inputs, so an output that overlaps one is computed elsewhere. */
	for (enum wire_slot slot = WIRE_OUT; slot < WIRE_SCRATCH; slot++) {
		if (!slots[slot] || !output_overlaps(operands->ops, slot))
			continue;
		shared_release(slots[slot]);
		slots[slot] = NULL;
		sent[slot].buffer = 0;
	}
	rc = operands_add_staging(operands, err);
	if (rc)
		return rc;
	for (enum wire_slot slot = 0; slot < WIRE_SCRATCH; slot++) {
		char *shared = slots[slot] ? slots[slot]->data : NULL;
		char *callers = described->buffers[slot] ? described->buffers[slot]->data
							 : described->data[slot];

		if (!shared || shared == callers || described->unread[slot] ||
		    described->internal[slot])
			continue;
		if (slot >= WIRE_OUT)
			operands->outward[operands->outward_count++] =
				(struct copy){ callers, shared, given[slot], sent[slot] };
		else
			operands->inward[operands->inward_count++] =
				(struct copy){ shared, callers, sent[slot], given[slot] };
	}
	return 0;
}

void operands_fill(const struct operands *operands, bool is_first)
{
	const struct copy *inward = operands->inward, *outward = operands->outward;

	if (operands->has_new_staging) {
		for (uint32_t i = 0; i < operands->inward_count; i++)
			staging_populate(inward[i].to, &inward[i].to_view);
		for (uint32_t i = 0; is_first && i < operands->outward_count; i++)
			staging_populate(outward[i].from, &outward[i].from_view);
	}
	copies_make(inward, operands->inward_count);
}

/* A kept buffer has no generation if another op of the same job writes to it. */
static uint64_t generation_for(const struct operands *operands, uint32_t reader,
			       const struct clq_buffer *buffer)
{
	for (uint32_t i = 0; i < operands->count; i++)
		for (enum wire_slot slot = WIRE_OUT; slot < WIRE_SCRATCH; slot++)
			if (i != reader && operands->buffers[i].slots[slot] == buffer)
				return 0;
	return buffer->generation;
}

void operands_publish(struct operands *operands)
{
	for (uint32_t i = 0; i < operands->count * WIRE_SLOTS; i++) {
		struct clq_buffer *buffer = *buffer_at(operands, i);

		if (!buffer)
			continue;
		shared_register(buffer);
		if (i % WIRE_SLOTS < WIRE_OUT)
			tensor_at(operands, i)->generation =
				generation_for(operands, i / WIRE_SLOTS, buffer);
	}
}

void operands_invalidate(struct operands *operands)
{
	for (uint32_t i = 0; i < operands->count * WIRE_SLOTS; i++)
		if (*buffer_at(operands, i))
			shared_invalidate(*buffer_at(operands, i));
}

const struct clq_error *operands_refusal(const struct operands *operands)
{
	for (uint32_t i = 0; i < operands->count * WIRE_SLOTS; i++)
		if (*buffer_at(operands, i) && (*buffer_at(operands, i))->refusal.code)
			return &(*buffer_at(operands, i))->refusal;
	return NULL;
}

void operands_release(struct operands *operands)
{
	for (uint32_t i = 0; i < operands->count * WIRE_OUTPUTS; i++) {
		struct clq_buffer *destination =
			operands->buffers[i / WIRE_OUTPUTS].destinations[i % WIRE_OUTPUTS];

		/* Even a job that failed may have written to it. */
		if (destination)
			shared_invalidate(destination);
		shared_release(destination);
	}
	for (uint32_t i = 0; i < operands->count * WIRE_SLOTS; i++)
		shared_release(*buffer_at(operands, i));
	staging_trim(operands->staging);
	operands_free(operands);
}

void operands_free(struct operands *operands)
{
	free(operands->ops);
	free(operands->buffers);
	free(operands->inward);
	*operands = (struct operands){ 0 };
}
