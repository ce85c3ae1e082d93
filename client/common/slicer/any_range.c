/*
 * The offset of axis 2 is the head, and those of axes 0 and 1 are the body. Each has 31 bits, as
 * NVIDIA's offsets do. From the low bits up:
 *
 *   head  the rank (2 bits); the width of each axis's group count (3 x 5); the width of an origin
 *         (5); the hexadecimal zeros left off the origins' ends (3); the stride's excess (6)
 *   body  the first tile, as wide as the three counts together; each count less 1; each origin;
 *         the items that each axis's last group lacks, as wide as its local size less 1
 *
 * The order is that of scatter.h, but with a stride that the kernel can work out: the counts times
 * fixed fractions, plus the excess that leaves it no factor in common with the number of runs.
 */
#include "common/slicer/any_range.h"

#include "common/base/arith.h"
#include "common/slicer/scatter.h"
#include "common/slicer/work_items.h"

#include <stdio.h>
#include <string.h>

#define WORD_BITS 31
#define BODY_BITS (2 * WORD_BITS)
#define MOST_ZEROS 7
#define MOST_EXCESS 63

/* These are compiled for the host and the device. A small range scatters single groups. */
#define RUN_GROUPS(x, y, z) (1u + (((x)-1u) & ~(x) & ((x) * (y) * (z) < 4096u ? 0u : 7u)))
#define STRIDE(x, y, z)                                                                            \
	(mul_hi(x, 0x9e3779b9u) + (x) * (mul_hi(y, 0x6a09e667u) + (y)*mul_hi(z, 0xbb67ae85u)))
#define QUOTE(code) #code
#define EXPANDED(code) QUOTE(code)

/*
 * PoCL tells its optimiser that the offsets of a small launch have 16 bits. CLQ_ZERO is a zero that
 * the optimiser cannot see through. CLQ_STEP is the group's number in its slice.
 */
static const char even_head[] =
	"#define CLQ_ZERO (get_num_groups(1) - get_num_groups(2))\n"
	"#define CLQ_STEP get_group_id(0)\n"
	"#define CLQ_LOCAL(clq_d) ((clq_d) < 3 ? get_local_size(clq_d) : 1)\n";

/* Here a slice's row of groups may lie along any axis. */
static const char uneven_head[] =
	"#define CLQ_ZERO (get_group_id(1) * get_group_id(2))\n"
	"#define CLQ_STEP (get_group_id(0) + get_group_id(1) + get_group_id(2))\n"
	"#define CLQ_LOCAL(clq_d) ((clq_d) < 3 ? get_enqueued_local_size(clq_d) : 1)\n";

static const char unpacking[] =
	"#define CLQ_INDEX uint\n"
	"CLQ_HELPER uint clq_word(uint clq_d) {\n"
	"  uint clq_zero = (uint)CLQ_ZERO;\n"
	"  return (uint)get_global_offset(clq_d) + clq_zero * 0x9e3779b9u;\n"
	"}\n"
	"#define CLQ_HEAD(clq_at, clq_mask) (clq_word(2) >> (clq_at) & (clq_mask))\n"
	"#define CLQ_WIDTH(clq_d) CLQ_HEAD(2 + 5 * (clq_d), 31)\n"
	"#define CLQ_WIDTHS (CLQ_WIDTH(0) + CLQ_WIDTH(1) + CLQ_WIDTH(2))\n"
	"CLQ_HELPER uint clq_body(uint clq_at, uint clq_width) {\n"
	"  ulong clq_bits = (ulong)clq_word(1) << 31 | clq_word(0);\n"
	"  return (uint)(clq_bits >> clq_at) & ((1u << clq_width) - 1);\n"
	"}\n"
	"CLQ_HELPER uint clq_rank(void) { return CLQ_HEAD(0, 3); }\n"
	"CLQ_HELPER uint clq_groups(uint clq_d) {\n"
	"  uint clq_at = (clq_d > 0 ? CLQ_WIDTH(0) : 0) + (clq_d > 1 ? CLQ_WIDTH(1) : 0);\n"
	"  return clq_d < 3 ? clq_body(CLQ_WIDTHS + clq_at, CLQ_WIDTH(clq_d)) + 1 : 1;\n"
	"}\n"
	"CLQ_HELPER size_t clq_origin(uint clq_d) {\n"
	"  uint clq_width = clq_d < clq_rank() ? CLQ_HEAD(17, 31) : 0;\n"
	"  return (size_t)clq_body(2 * CLQ_WIDTHS + clq_d * clq_width, clq_width)\n"
	"         << 4 * CLQ_HEAD(22, 7);\n"
	"}\n"
	"#define CLQ_RANK clq_rank()\n"
	"#define CLQ_GROUPS(clq_d) clq_groups(clq_d)\n"
	"#define CLQ_ORIGIN(clq_d) clq_origin(clq_d)\n";

/* CLQ_PART is the part's count of groups along an axis, and clq_group() a number in the part. */
static const char even_part_text[] = "#define CLQ_PART clq_groups\n"
				     "#define CLQ_GROUP clq_group()\n";

static const char uneven_part_text[] =
	"#define CLQ_IS_SHORT(clq_d) (get_local_size(clq_d) != CLQ_LOCAL(clq_d))\n"
	"#define CLQ_LACK_WIDTH(clq_d) (32 - clz((uint)CLQ_LOCAL(clq_d) - 1))\n"
	"CLQ_HELPER uint clq_lack(uint clq_d) {\n"
	"  uint clq_at = 2 * CLQ_WIDTHS + clq_rank() * CLQ_HEAD(17, 31) +\n"
	"    (clq_d > 0 ? CLQ_LACK_WIDTH(0) : 0) + (clq_d > 1 ? CLQ_LACK_WIDTH(1) : 0);\n"
	"  return clq_at < 62 ? clq_body(clq_at, CLQ_LACK_WIDTH(clq_d)) : 0;\n"
	"}\n"
	"CLQ_HELPER uint clq_part(uint clq_d)\n"
	"{ return CLQ_IS_SHORT(clq_d) ? 1 : clq_groups(clq_d) - (clq_lack(clq_d) != 0); }\n"
	"CLQ_HELPER uint clq_along(uint clq_d, uint clq_g)\n"
	"{ return CLQ_IS_SHORT(clq_d) ? clq_groups(clq_d) - 1 : clq_g % clq_part(clq_d); }\n"
	"CLQ_HELPER uint clq_in_range(uint clq_g) {\n"
	"  uint clq_row = clq_g / clq_part(0);\n"
	"  clq_row = clq_along(1, clq_row) + clq_groups(1) * clq_along(2, clq_row / clq_part(1));\n"
	"  return clq_along(0, clq_g) + clq_groups(0) * clq_row;\n"
	"}\n"
	"#define CLQ_LACK clq_lack\n"
	"#define CLQ_PART clq_part\n"
	"#define CLQ_GROUP clq_in_range(clq_group())\n";

#define RUN_GROUPS_TEXT EXPANDED(RUN_GROUPS(clq_x, clq_y, clq_z))
#define STRIDE_TEXT EXPANDED(STRIDE(clq_x, clq_y, clq_z))

static const char scattering[] =
	"CLQ_HELPER uint clq_group(void) {\n"
	"  uint clq_x = CLQ_PART(0), clq_y = CLQ_PART(1), clq_z = CLQ_PART(2);\n"
	"  uint clq_tile = clq_body(0, CLQ_WIDTHS) + (uint)CLQ_STEP;\n"
	"  uint clq_shift = 31 - clz(" RUN_GROUPS_TEXT ");\n"
	"  clq_x >>= clq_shift;\n"
	"  ulong clq_stride = " STRIDE_TEXT " + CLQ_HEAD(25, 63);\n"
	"  uint clq_run = (uint)((clq_tile >> clq_shift) * clq_stride % (clq_x * clq_y * clq_z));\n"
	"  return clq_run << clq_shift | (clq_tile & ((1u << clq_shift) - 1));\n"
	"}\n";

static uint32_t mul_hi(uint32_t a, uint32_t b)
{
	return (uint32_t)((uint64_t)a * b >> 32);
}

static uint32_t stride_excess(const struct ndrange *part)
{
	uint32_t groups[NDRANGE_AXES];

	for (int i = 0; i < NDRANGE_AXES; i++)
		groups[i] = (uint32_t)(part->global[i] / part->local[i]);
	uint32_t y = groups[1], z = groups[2], x = groups[0] / RUN_GROUPS(groups[0], y, z);
	uint32_t stride = STRIDE(x, y, z);

	return (uint32_t)(scatter_next_stride(stride, (uint64_t)x * y * z) - stride);
}

bool any_range_has_part(const struct ndrange *range, unsigned part)
{
	for (int i = 0; i < NDRANGE_AXES; i++)
		if (part >> i & 1 ? range->global[i] % range->local[i] == 0
				  : range->global[i] < range->local[i])
			return false;
	return true;
}

/* Appends a field to the body. One that is 0 fits anywhere, even past the end. */
static bool body_add(struct packed_range *packed, uint32_t *at, uint64_t value, uint32_t width)
{
	if (value && *at + bit_length(value) > BODY_BITS)
		return false;
	packed->body |= value ? value << *at : 0;
	*at += width;
	return true;
}

bool any_range_pack(struct packed_range *packed, const struct ndrange *range,
		    const uint64_t origin[NDRANGE_AXES], unsigned part)
{
	const uint64_t *global = range->global, *local = range->local;
	uint64_t origins = origin[0] | origin[1] | origin[2];
	uint32_t zeros = origins ? MIN((uint32_t)__builtin_ctzll(origins) / 4, MOST_ZEROS) : 0;
	uint32_t origin_width = bit_length(origins >> 4 * zeros), widths[NDRANGE_AXES], at = 0;

	*packed = (struct packed_range){ *range,
					 .head = range->rank | origin_width << 17 | zeros << 22 };
	for (uint32_t i = 0; i < NDRANGE_AXES; i++) {
		bool is_short = part >> i & 1;

		packed->short_items[i] = is_short ? global[i] % local[i] : 0;
		packed->part.global[i] = is_short ? local[i] : global[i] - global[i] % local[i];
		at += widths[i] = bit_length((global[i] - 1) / local[i]);
		packed->head |= widths[i] << (2 + 5 * i);
	}
	if (origin_width > WORD_BITS || 2 * at + range->rank * origin_width > BODY_BITS ||
	    stride_excess(&packed->part) > MOST_EXCESS)
		return false;
	packed->head |= stride_excess(&packed->part) << 25;
	for (uint32_t i = 0; i < NDRANGE_AXES; i++)
		body_add(packed, &at, (global[i] - 1) / local[i], widths[i]);
	for (uint32_t i = 0; i < range->rank; i++)
		body_add(packed, &at, origin[i] >> 4 * zeros, origin_width);
	for (uint32_t i = 0; i < NDRANGE_AXES; i++)
		if (!body_add(packed, &at, local[i] - 1 - (global[i] - 1) % local[i],
			      bit_length(local[i] - 1)))
			return false;
	return true;
}

/* The driver makes the short groups itself, so a row must lie along an axis that has none. */
struct ndrange_launch any_range_slice(const struct packed_range *packed, uint64_t first_tile,
				      uint64_t tiles)
{
	uint64_t body = packed->body | first_tile;
	struct ndrange_launch launch = { .offset = { body & INT32_MAX, body >> WORD_BITS,
						     packed->head } };

	for (int i = 0; i < NDRANGE_AXES; i++) {
		launch.local[i] = packed->part.local[i];
		launch.global[i] = packed->short_items[i];
		if (!launch.global[i]) {
			launch.global[i] = tiles * launch.local[i];
			tiles = 1;
		}
	}
	return launch;
}

char *any_range_source(const char *text, bool allows_short_groups)
{
	char *source;

	if (strncmp(text, "\ufeff", 3) == 0)
		text += 3;
	if (asprintf(&source, "%s%s%s%s%s%s#line 1\n%s\n%s", work_items_head,
		     allows_short_groups ? uneven_head : even_head, unpacking,
		     allows_short_groups ? uneven_part_text : even_part_text, scattering,
		     work_items_tail, text, work_items_check) < 0)
		return NULL;
	return source;
}
