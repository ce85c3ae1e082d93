/* What floods of tiny launches cost under the layer, counted on a mock driver. */
#include "mock_driver.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define BUDGET_NS (8 * NS_PER_MS)
#define LAUNCHES 20000
#define LONGEST_PAUSE_NS (200 * NS_PER_US)
/* Values from this one up to four times it are of one magnitude. */
#define FIRST_VALUE 32768

static const cl_icd_dispatch *layer;
static cl_command_queue queue;

static void launch(cl_kernel kernel, cl_int value)
{
	layer->clSetKernelArg(kernel, 0, sizeof(value), &value);
	assert_int_equal(layer->clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){ 256 },
						       &(size_t){ 64 }, 0, NULL, NULL),
			 CL_SUCCESS);
	mock_pass(mock.enqueue_ns);
}

/* Returns when the last command ended. */
static uint64_t finish(void)
{
	for (int i = 0; i < 10000 && mock.released_count < mock.command_count; i++)
		mock_pass(NS_PER_MS);
	assert_int_equal(mock.released_count, mock.command_count);
	uint64_t end_ns = mock.kernel_end_ns;

	mock_pass(4 * BUDGET_NS);
	return end_ns;
}

/* The layer has timed it with that many values, and the counts start afresh. */
static cl_kernel kernel_make(int values, uint64_t enqueue_ns, uint64_t kernel_ns)
{
	cl_kernel kernel = layer->clCreateKernel(NULL, "", NULL);

	mock.enqueue_ns = enqueue_ns;
	mock.kernel_ns = kernel_ns;
	mock.profiled_ns = 5000;
	for (cl_int i = 0; i < values; i++) {
		launch(kernel, FIRST_VALUE + i);
		finish();
	}
	mock.program = mock.thread = (struct mock_counts){ 0 };
	mock.longest_backlog_ns = mock.longest_pause_ns = 0;
	return kernel;
}

/* In 80 ms: a marker for each quarter budget, a sample each 4 ms, and a poll each millisecond. */
static void a_flood_that_the_device_keeps_up_with_costs_few_calls(void **state)
{
	cl_kernel kernel = kernel_make(5, 4000, 2000);

	(void)state;
	for (cl_int i = 0; i < LAUNCHES; i++)
		launch(kernel, FIRST_VALUE + i);
	assert_int_equal(mock.program.launches, LAUNCHES);
	assert_int_equal(mock.program.gates, 0);
	assert_int_equal(mock.program.markers, 49);
	assert_int_equal(mock.program.flushes, 49);
	assert_int_equal(mock.program.timed, 20);
	assert_int_equal(mock.program.queries, 0);
	assert_int_equal(mock.program.wakes, 1);
	assert_int_equal(mock.program.pauses, 0);
	assert_int_equal(mock.program.locks / LAUNCHES, 3);
	assert_int_equal(mock.thread.polls, 81);
	assert_int_equal(mock.thread.queries, 49 + 20);
	finish();
}

static void stray_slow_times_and_a_late_thread_cost_no_gate(void **state)
{
	cl_kernel kernel = kernel_make(5, 4000, 2000);

	(void)state;
	for (cl_int i = 0; i < LAUNCHES; i++) {
		mock.profiled_ns = mock.program.timed % 3 ? 5000 : 29000;
		if (i % 5000 == 1000)
			mock.stalled_until_ns = mock.now_ns + 2 * BUDGET_NS;
		launch(kernel, FIRST_VALUE + i);
	}
	assert_int_equal(mock.program.gates, 0);
	assert_int_equal(mock.program.markers, 49);
	assert_int_equal(mock.program.waits, 0);
	finish();
}

/* The device never waits for the layer either. */
static void a_flood_that_outruns_the_device_never_waits_and_keeps_the_budget(void **state)
{
	cl_kernel kernel = kernel_make(5, 1000, 5000);
	uint64_t start_ns = mock.now_ns;

	(void)state;
	for (cl_int i = 0; i < LAUNCHES; i++)
		launch(kernel, FIRST_VALUE + i);
	assert_int_equal(mock.program.waits, 0);
	assert_int_equal(mock.now_ns - start_ns, LAUNCHES * mock.enqueue_ns);
	assert_int_equal(finish() - start_ns, LAUNCHES * mock.kernel_ns);
	assert_in_range(mock.longest_backlog_ns, BUDGET_NS / 2, BUDGET_NS);
	assert_int_equal(mock.program.gates, 23);
}

static void launches_of_unknown_length_pause_briefly_and_keep_the_budget(void **state)
{
	cl_kernel kernel = kernel_make(0, 1000, 3 * NS_PER_MS);
	uint64_t start_ns = mock.now_ns;

	(void)state;
	mock.profiled_ns = mock.kernel_ns;
	for (cl_int i = 0; i < 200; i++)
		launch(kernel, FIRST_VALUE + i);
	assert_int_equal(mock.program.waits, 0);
	assert_in_range(mock.longest_pause_ns, 1, LONGEST_PAUSE_NS);
	assert_int_equal(mock.now_ns - start_ns, 12335 * NS_PER_US); /* of the work's 600 ms */
	finish();
	/* Once the first have been timed, the others go two at a time. */
	assert_in_range(mock.longest_backlog_ns, mock.kernel_ns + 1, BUDGET_NS);
}

/*
 * Every value would be a guess, were new classes not forecast from old. It takes 80 ms bare, and
 * loses under one more than the thread's stall.
 */
static void a_new_kernel_with_a_step_counter_needs_no_gate(void **state)
{
	cl_kernel kernel = kernel_make(0, 4000, 3000);
	uint64_t start_ns = mock.now_ns;

	(void)state;
	mock.stalled_until_ns = mock.now_ns + 2 * NS_PER_MS;
	for (cl_int i = 0; i < LAUNCHES; i++)
		launch(kernel, i);
	assert_int_equal(mock.program.waits, 0);
	assert_int_equal(mock.program.gates, 0);
	assert_in_range(finish() - start_ns, 80 * NS_PER_MS, 83 * NS_PER_MS);
	assert_in_range(mock.longest_backlog_ns, 1, BUDGET_NS);
}

/* Without pauses, 5000 would come before the first was timed. */
static void guesses_behind_a_long_launch_take_few_gates(void **state)
{
	cl_kernel kernel = kernel_make(0, 4000, 20 * NS_PER_MS);

	(void)state;
	launch(kernel, 0);
	mock.kernel_ns = 3000;
	for (cl_int i = 1; i < LAUNCHES; i++)
		launch(kernel, i);
	assert_in_range(mock.program.gates, 100, 200);
	assert_in_range(mock.longest_pause_ns, 1, LONGEST_PAUSE_NS);
	finish();
}

static void a_queue_that_stands_still_soon_stops_pausing(void **state)
{
	cl_kernel kernel = kernel_make(0, 1000, NS_PER_S);
	uint64_t start_ns = mock.now_ns;

	(void)state;
	launch(kernel, 0);
	mock.kernel_ns = 3000;
	for (cl_int i = 1; i < 2000; i++)
		launch(kernel, i);
	assert_in_range(mock.now_ns - start_ns, 50 * NS_PER_MS, 61 * NS_PER_MS);
	finish();
}

/* To ask about every batch at every look would take thousands of queries for each. */
static void a_long_out_of_order_queue_is_not_searched_for_every_launch(void **state)
{
	const int launches = 4000;
	cl_kernel kernel;

	(void)state;
	queue = layer->clCreateCommandQueue(NULL, NULL, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
					    NULL);
	kernel = kernel_make(5, 100, 5000);
	for (cl_int i = 0; i < launches; i++)
		launch(kernel, FIRST_VALUE + i);
	finish();
	assert_true(mock.program.gates > launches / 2);
	assert_in_range(mock.thread.queries, launches, 60 * launches);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_flood_that_the_device_keeps_up_with_costs_few_calls),
		cmocka_unit_test(stray_slow_times_and_a_late_thread_cost_no_gate),
		cmocka_unit_test(a_flood_that_outruns_the_device_never_waits_and_keeps_the_budget),
		cmocka_unit_test(launches_of_unknown_length_pause_briefly_and_keep_the_budget),
		cmocka_unit_test(a_new_kernel_with_a_step_counter_needs_no_gate),
		cmocka_unit_test(guesses_behind_a_long_launch_take_few_gates),
		cmocka_unit_test(a_queue_that_stands_still_soon_stops_pausing),
		cmocka_unit_test(a_long_out_of_order_queue_is_not_searched_for_every_launch),
	};

	/* No socket can lie there, so the layer takes no turns. */
	setenv("CLQ_SOCKET", "/dev/null/clqd.sock", 1);
	setenv("CLQ_EXEC_BUDGET_MS", "8", 1);
	layer = mock_start(&queue);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
