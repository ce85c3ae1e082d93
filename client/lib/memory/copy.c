#include "lib/memory/copy.h"

#include "common/base/arith.h"
#include "common/base/elements.h"
#include "common/os/parallel.h"
#include "lib/memory/strided.h"

#define BYTES_PER_THREAD (UINT64_C(2) << 20)
/* With more parts than threads, one thread that is held up does not hold up the end. */
#define PARTS_PER_THREAD 4

struct copy_list {
	const struct copy *copies;
	uint32_t parts; /* each copy is cut into so many */
};

static void copy_make(const struct copy *copy)
{
	const struct wire_tensor *to = &copy->to_view, *from = &copy->from_view;
	struct walk walk = { .at = { to->offset, from->offset } };
	int64_t size = (int64_t)dtype_size(to->dtype), count = 1;
	uint32_t axes[CLQ_MAX_RANK];

	if (tensor_count(to) == 0)
		return;
	tensor_axes_by_stride(to, axes);
	for (uint32_t i = 0; i < to->rank; i++) {
		int64_t strides[WALK_VIEWS] = { to->strides[axes[i]], from->strides[axes[i]] };

		/* A broadcast axis holds one element. */
		if (strides[0])
			walk_add_axis(&walk, to->shape[axes[i]], strides);
	}
	if (walk.rank)
		count = walk.shape[--walk.rank];
	do
		elements_copy(copy->to + walk.at[0] * size, copy->from + walk.at[1] * size, count,
			      walk.strides[walk.rank], size);
	while (walk_next(&walk));
}

/* Cuts along the slowest axis that is long enough, or else along the longest. */
static void part_make(struct copy copy, uint32_t part, uint32_t parts)
{
	struct wire_tensor *to = &copy.to_view, *from = &copy.from_view;
	uint32_t axes[CLQ_MAX_RANK], axis = 0;
	int64_t length = 1, each, start;

	tensor_axes_by_stride(to, axes);
	for (uint32_t i = 0; i < to->rank && length < parts; i++)
		if (to->strides[axes[i]] && to->shape[axes[i]] > length) {
			axis = axes[i];
			length = to->shape[axis];
		}
	each = divide_up(length, parts);
	start = part * each;
	if (start >= length)
		return;
	if (length > 1)
		to->shape[axis] = MIN(each, length - start);
	to->offset += start * to->strides[axis];
	from->offset += start * from->strides[axis];
	copy_make(&copy);
}

static void list_part_make(void *subject, uint64_t part)
{
	const struct copy_list *list = subject;

	part_make(list->copies[part / list->parts], (uint32_t)(part % list->parts), list->parts);
}

uint64_t copies_bytes(const struct copy *copies, uint32_t count)
{
	uint64_t total = 0;

	for (const struct copy *copy = copies; copy < copies + count; copy++) {
		uint64_t bytes = dtype_size(copy->to_view.dtype);

		for (uint32_t axis = 0; axis < copy->to_view.rank; axis++)
			if (copy->to_view.strides[axis])
				bytes *= (uint64_t)copy->to_view.shape[axis];
		total += bytes;
	}
	return total;
}

void copies_make(const struct copy *copies, uint32_t count)
{
	uint32_t threads = parallel_threads(copies_bytes(copies, count) / BYTES_PER_THREAD);
	struct copy_list list = { copies, threads > 1 ? threads * PARTS_PER_THREAD : 1 };

	parallel_run(list_part_make, &list, (uint64_t)count * list.parts, threads);
}
