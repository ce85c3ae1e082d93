#include "lib/memory/copy.h"

#include "common/base/arith.h"
#include "common/base/elements.h"
#include "common/os/thread.h"
#include "lib/memory/strided.h"

#include <sched.h>
#include <stdatomic.h>

/* More threads gain nothing, as the memory is then the limit. */
#define MOST_THREADS 8
#define BYTES_PER_THREAD (UINT64_C(2) << 20)
/* With more parts than threads, one thread that is held up does not hold up the end. */
#define PARTS_PER_THREAD 4

struct team {
	const struct copy *copies;
	uint32_t count, parts; /* each copy is cut into so many parts */
	_Atomic uint32_t next_part;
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

static void *team_work(void *argument)
{
	struct team *team = argument;

	for (uint32_t at; (at = team->next_part++) < team->count * team->parts;)
		part_make(team->copies[at / team->parts], at % team->parts, team->parts);
	return NULL;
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
	uint64_t wanted = MIN(copies_bytes(copies, count) / BYTES_PER_THREAD, MOST_THREADS);
	struct team team = { copies, count, .parts = 1 };
	pthread_t helpers[MOST_THREADS];
	uint32_t started = 0;
	cpu_set_t cores;

	if (wanted > 1 && sched_getaffinity(0, sizeof(cores), &cores) == 0)
		wanted = MIN(wanted, (uint64_t)CPU_COUNT(&cores));
	if (wanted > 1)
		team.parts = (uint32_t)wanted * PARTS_PER_THREAD;
	while (started + 1 < wanted && thread_start(&helpers[started], team_work, &team))
		started++;
	team_work(&team);
	while (started)
		pthread_join(helpers[--started], NULL);
}
