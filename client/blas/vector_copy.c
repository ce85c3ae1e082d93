#include "blas/vector_copy.h"

#include "blas/team.h"
#include "common/base/elements.h"

#include <stdbool.h>

/* A copy is shared if it has so many elements, and on one side they lie so far apart. */
#define LEAST_SHARED_COUNT 2048
#define LEAST_SHARED_STRIDE_BYTES 1024

/* The distance in bytes from the address that the BLAS is given to an element. */
static int64_t element_offset(const struct vector_copy *copy, int64_t stride, int64_t index)
{
	return (stride < 0 ? index + 1 - copy->count : index) * stride * copy->element_bytes;
}

static void part_copy(void *subject, int64_t begin, int64_t end)
{
	const struct vector_copy *copy = subject;

	elements_copy(copy->to + element_offset(copy, copy->to_stride, begin),
		      copy->from + element_offset(copy, copy->from_stride, begin), end - begin,
		      (const int64_t[]){ copy->to_stride, copy->from_stride }, copy->element_bytes);
}

/* Programs shift a vector along itself by copying, so vectors that may overlap keep their order. */
static bool is_worth_sharing(const struct vector_copy *copy)
{
	int64_t least_stride = LEAST_SHARED_STRIDE_BYTES / copy->element_bytes;

	if (copy->count < LEAST_SHARED_COUNT || copy->from_stride < 1 || copy->to_stride < 1 ||
	    (copy->from_stride < least_stride && copy->to_stride < least_stride))
		return false;
	int64_t distance = (intptr_t)copy->to - (intptr_t)copy->from;

	return distance >= element_offset(copy, copy->from_stride, copy->count - 1) +
				   copy->element_bytes ||
	       -distance >=
		       element_offset(copy, copy->to_stride, copy->count - 1) + copy->element_bytes;
}

void vector_copy_make(struct vector_copy copy)
{
	if (is_worth_sharing(&copy))
		team_run(part_copy, &copy, copy.count);
	else if (copy.count > 0)
		part_copy(&copy, 0, copy.count);
}
