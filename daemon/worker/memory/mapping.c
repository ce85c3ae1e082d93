#include "worker/memory/mapping.h"

#include "common/base/arith.h"
#include "common/base/error.h"
#include "common/os/parallel.h"
#include "common/shapes/tensor.h"
#include "worker/cl/pages.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* To stage is cheaper, if an op uses less of a buffer than this, or only a small part of it. */
#define LEAST_DIRECT_BYTES (512 << 10)
#define LEAST_DIRECT_SHARE 4

/* One thread makes about 2 GB of new pages a second, so several share a large buffer. */
#define TOUCHING_THREADS 4
#define PIECE_BYTES (UINT64_C(32) << 20)

void mapping_add(struct mappings *mappings, uint64_t id, uint64_t bytes, int fd)
{
	struct mapping *mapping =
		idmap_find(&mappings->by_id, id) ? NULL : calloc(1, sizeof(*mapping));

	if (mapping) {
		*mapping = (struct mapping){ .id = id, .bytes = bytes, .cl = mappings->cl };
		idmap_add(&mappings->by_id, mapping);
	}
	if (mapping && bytes) {
		void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		if (data == MAP_FAILED)
			mapping->error = errno;
		else
			mapping->data = data;
	}
	close(fd);
}

void mapping_forget(struct mappings *mappings, uint64_t id)
{
	struct mapping *mapping = idmap_remove(&mappings->by_id, id);

	if (!mapping)
		return;
	list_append(&mappings->forgotten, &mapping->link);
	mappings_release(mappings);
}

static int mapping_unmap(void *subject, struct clq_error *err)
{
	struct mapping *mapping = subject;

	(void)err;
	pages_unpin(mapping->pin);
	if (mapping->data)
		munmap(mapping->data, mapping->bytes);
	return 0;
}

void mappings_release(struct mappings *mappings)
{
	LIST_EACH_OF(struct mapping, mapping, &mappings->forgotten) {
		if (!mapping->task.running && !mapping->unmapping) {
			mapping->unmapping = true;
			task_start(mappings->tasks, &mapping->task, mapping_unmap, mapping,
				   mapping->bytes < LEAST_DIRECT_BYTES);
		}
		if (!mapping->task.running) {
			list_remove(&mapping->link);
			free(mapping);
		}
	}
}

static void piece_touch(void *subject, uint64_t piece)
{
	const struct mapping *mapping = subject;
	uint64_t at = piece * PIECE_BYTES;

	pages_touch(mapping->data + at, MIN(PIECE_BYTES, mapping->bytes - at));
}

static int mapping_make_direct(void *subject, struct clq_error *err)
{
	struct mapping *mapping = subject;

	(void)err;
	parallel_run(piece_touch, mapping,
		     (uint64_t)divide_up((int64_t)mapping->bytes, PIECE_BYTES),
		     parallel_threads(MIN(mapping->bytes / PIECE_BYTES, TOUCHING_THREADS)));
	mapping->pin = pages_pin(mapping->cl, mapping->data, mapping->bytes);
	return 0;
}

int mapping_find(struct mappings *mappings, uint64_t id, struct mapping **found,
		 struct clq_error *err)
{
	*found = idmap_find(&mappings->by_id, id);
	if (!*found || (*found)->error)
		return error_set(err, CLQ_ENOMEM, "the worker cannot map a buffer: %s",
				 strerror(*found ? (*found)->error : ENOMEM));
	return 0;
}

int mapping_prepare(struct mappings *mappings, struct mapping *mapping,
		    const struct wire_tensor *tensors, uint32_t count)
{
	uint64_t used = 0;

	/* The copies of a job's ordinary arrays lie together in one buffer. */
	for (const struct wire_tensor *tensor = tensors; tensor < tensors + count; tensor++)
		if (tensor->dtype != CLQ_NONE && tensor->buffer == mapping->id)
			used += (uint64_t)tensor_count(tensor) * dtype_size(tensor->dtype);
	if (mapping->direct || used < LEAST_DIRECT_BYTES || mapping->bytes < LEAST_DIRECT_BYTES ||
	    used < mapping->bytes / LEAST_DIRECT_SHARE)
		return 0;
	if (!mapping->preparing)
		task_start(mappings->tasks, &mapping->task, mapping_make_direct, mapping, false);
	mapping->preparing = true;
	mapping->direct = !mapping->task.running;
	return mapping->direct ? 0 : TASK_RUNNING;
}
