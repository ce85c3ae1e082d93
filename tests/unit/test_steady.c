/* The layer's slices of a launch whose groups all cost the same. */
#include "common/base/arith.h"
#include "common/os/clock.h"
#include "layer/pacing/steady.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define BUDGET_NS (8 * NS_PER_MS)
#define UNITS 132
#define GROUPS 262144
#define GROUP_NS 1500
/* A unit runs 13 groups at once. A last wave that is not full costs this much more. */
#define WAVE (13 * UNITS)
#define PART_WAVE_NS 300000

struct outcome {
	uint64_t total_ns, longest_ns;
	unsigned overruns;
};

/* From the middle on, groups take `later` times as long. */
static struct outcome launch(uint64_t later)
{
	const struct grid grid = { .tiles = GROUPS,
				   .steps = 1,
				   .most_tiles = INT32_MAX,
				   .wave = 2 * UNITS,
				   .least_tiles = 2 * UNITS,
				   .uneven = true };
	struct steadiness steadiness = { 0 };
	struct outcome outcome = { 0 };
	struct cursor cursor = { 0 };
	struct pace pace = { 0 };
	struct slice slice;

	do {
		slice = steady_next(&steadiness, grid, &cursor, &pace, BUDGET_NS);
		uint64_t ns = slice.tiles * GROUP_NS * (slice.tile > GROUPS / 2 ? later : 1) +
			      (slice.tiles % WAVE ? PART_WAVE_NS : 0);

		steady_learn(&steadiness, &pace, &slice, (struct timing){ .ns = ns }, BUDGET_NS);
		outcome.total_ns += ns;
		outcome.longest_ns = MAX(outcome.longest_ns, ns);
		outcome.overruns += ns > BUDGET_NS;
	} while (!slicer_advance(&grid, &cursor, &slice));
	return outcome;
}

/* Were every last wave part-filled, it would take 5% more than the 393 ms of one launch. */
static void slices_settle_on_whole_waves(void **state)
{
	struct outcome outcome = launch(1);

	(void)state;
	assert_in_range(outcome.total_ns, 393 * NS_PER_MS, 403 * NS_PER_MS);
	assert_in_range(outcome.longest_ns, BUDGET_NS * 5 / 8, BUDGET_NS);
}

static void settled_slices_still_shrink_at_once(void **state)
{
	(void)state;
	assert_int_equal(launch(3).overruns, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(slices_settle_on_whole_waves),
		cmocka_unit_test(settled_slices_still_shrink_at_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
