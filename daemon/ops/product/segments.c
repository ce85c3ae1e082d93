/* How a product's long sums are divided into segments, which fixes the order of additions. */
#include "common/base/arith.h"
#include "ops/product/emulation.h"

#include <math.h>

/* Changing any of these changes results. */
#define ENOUGH_CHAINS 0x1p21 /* to occupy a large GPU */
#define ENOUGH_SEGMENTS 1024
/* A product this small has one segment: a launch to add up segments would not pay. */
#define SMALL_TERMS 2048
#define SMALL_MULTIPLY_ADDS 0x1p27
/* The tiled kernel adds up a few segments itself. That pays if they are short or the sums many. */
#define FEW_SHORT_TERMS 1024
#define QUICK_MULTIPLY_ADDS 0x1p26 /* so few take no longer than a launch, even in one segment */
#define FEW_ENOUGH_CHAINS 0x1p19
#define FEW_ENOUGH_THIN_CHAINS 0x3p18
#define THIN_LINES 64
/* A CPU reads shorter runs of memory more slowly. */
#define SHORTEST_STREAMED_SEGMENT 4096
#define FEW_ENOUGH_SUMS 8192

uint32_t product_segment(uint32_t dtype, const struct product_size *whole)
{
	double sums = whole->batches * whole->m * whole->n * dtype_parts(dtype);
	double terms = whole->k * dtype_parts(dtype);
	uint32_t segment = LONGEST_SEGMENT;

	if (!whole->gathered && !whole->self_test && terms <= SMALL_TERMS &&
	    sums * terms <= SMALL_MULTIPLY_ADDS)
		return SMALL_TERMS;
	while (segment > SHORTEST_SEGMENT && sums * ceil(terms / segment) < ENOUGH_CHAINS &&
	       2 * terms / segment <= ENOUGH_SEGMENTS)
		segment /= 2;
	return segment;
}

/* Halves a segment until there is work for that many chains, or would be too many segments. */
static uint32_t segment_find(double sums, double terms, double chains, double most_segments)
{
	uint32_t segment = LONGEST_SEGMENT;

	while (segment > SHORTEST_SEGMENT && sums * fmax(terms / segment, 1) < chains &&
	       2 * terms / segment <= most_segments)
		segment /= 2;
	return segment;
}

uint32_t tiled_segment(uint32_t dtype, const struct product_size *whole)
{
	double sums = whole->batches * whole->m * whole->n * dtype_parts(dtype);
	double terms = whole->k * dtype_parts(dtype);
	double lines = fmin(whole->m, whole->n);
	/* The tiles that read long runs of k have room in local memory for only four segments. */
	double few = lines <= 4 || dtype == CLQ_F16 ? 4 : TILED_MOST_WAYS;
	double chains = lines <= THIN_LINES ? FEW_ENOUGH_THIN_CHAINS : FEW_ENOUGH_CHAINS;
	uint32_t segment = segment_find(sums, terms, chains, few);
	uint32_t usual = product_segment(dtype, whole);

	if (terms <= MIN(usual, FEW_SHORT_TERMS) &&
	    (sums * terms <= QUICK_MULTIPLY_ADDS || dtype == CLQ_F16))
		return usual;
	if (terms <= few * segment && (segment <= FEW_SHORT_TERMS || sums >= FEW_ENOUGH_SUMS))
		return segment;
	/* A thin product is bound by memory, and more chains would only add to its traffic. */
	return lines <= THIN_LINES ? segment_find(sums, terms, chains, ENOUGH_SEGMENTS) : usual;
}

uint32_t planned_segment(const struct plan *plan, const struct product_size *whole)
{
	enum product_method method = tiling_of(plan->variant)->method;
	uint32_t dtype = op_dtype(plan->op);

	if (method == PRODUCT_RESIDUES)
		return residues_segment(dtype, whole, plan->variant->rung == RUNG_MMA);
	if (method == PRODUCT_THIN && !whole->self_test)
		return MAX(product_segment(dtype, whole), SHORTEST_STREAMED_SEGMENT);
	return (method == PRODUCT_TILED ? tiled_segment : product_segment)(dtype, whole);
}

uint32_t product_self_test_depth(const struct variant *variant)
{
	const struct tiling *tiling = tiling_of(variant);

	if (tiling->method == PRODUCT_PACKED)
		return tiling->step;
	if (variant->kernels[KERNEL_FINISH].source)
		return SHORTEST_SEGMENT;
	/* This stays inside one segment, and reaches the fast loop of a tile that has one. */
	return tiling->fixed_layout ? MIN(2 * tiling->step, SHORTEST_SEGMENT / 2) : tiling->step;
}
