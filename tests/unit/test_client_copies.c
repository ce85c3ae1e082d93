/* How libclq-client copies operands in ordinary memory, and delivers outputs. */
#include "small_jobs.h"

#include <signal.h>

static void test_staging_holds_only_the_view_in_its_own_order(void **state)
{
	float x[] = { 1, 2, -1, -1, 3, 4, -1, -1, 5, 6 }, out;
	struct clq_tensor view = { .data = x,
				   .offset = 8,
				   .dtype = CLQ_F32,
				   .rank = 3,
				   .shape = { 2, 1000000000, 3 },
				   .strides = { 1, 0, -4 } };
	struct submitted job;

	(void)state;
	sum_submit(view, floats(&out, NULL, 0, 0, 0), NULL);
	memset(x, 0, sizeof(x));
	job = fake_take_job();
	assert_memory_equal(job.op.tensors[WIRE_IN0].strides, ((int64_t[]){ 1, 0, 2 }),
			    3 * sizeof(int64_t));
	assert_memory_equal(fake_view(&job, WIRE_IN0), ((float[]){ 5, 6, 3, 4, 1, 2 }),
			    6 * sizeof(float));
}

static void test_an_in_place_output_changes_only_on_success(void **state)
{
	struct clq_buffer *buffer = buffer_of(3);
	float *c = clq_buffer_data(buffer), a[] = { 1, 1 };
	struct clq_gemm_desc desc = { .size = sizeof(desc),
				      .a = floats(a, NULL, 2, 2, 1),
				      .b = floats(a, NULL, 1, 1, 0),
				      .c = floats(NULL, buffer, 1, 2, 0),
				      .beta = &(struct clq_scalar){ 1, 0 } };

	(void)state;
	desc.c.strides[0] = 2;
	desc.out = desc.c;
	memcpy(c, (float[]){ 7, 8, 9 }, 3 * sizeof(float));
	for (int code = CLQ_EDEVICE; code <= 0; code -= CLQ_EDEVICE) {
		struct submitted sent;
		struct clq_job *job;

		assert_int_equal(clq_submit_gemm(conn, &desc, NULL, &job, NULL), 0);
		sent = fake_take_job();
		assert_false(
			tensors_overlap(&sent.op.tensors[WIRE_IN2], &sent.op.tensors[WIRE_OUT]));
		memcpy(fake_view(&sent, WIRE_OUT), (float[]){ 70, 90 }, 2 * sizeof(float));
		fake_status(&sent, code ? CLQ_JOB_FAILED : CLQ_JOB_DONE, code);
		assert_int_equal(clq_job_wait(job, -1, NULL), code);
		assert_memory_equal(c, (code ? (float[]){ 7, 8, 9 } : (float[]){ 70, 8, 90 }),
				    3 * sizeof(float));
	}
}

static void test_operands_that_blas_leaves_unread_are_not_touched(void **state)
{
	float *forbidden = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), out[4];
	struct clq_tensor unread = floats(forbidden, NULL, 2, 2, 2);
	struct clq_gemm_desc desc = { .size = sizeof(desc),
				      .a = unread,
				      .b = unread,
				      .c = unread,
				      .out = floats(out, NULL, 2, 2, 2),
				      .alpha = &(struct clq_scalar){ 0, 0 } };
	struct submitted sent;
	struct clq_job *job;

	(void)state;
	assert_int_equal(clq_submit_gemm(conn, &desc, NULL, &job, NULL), 0);
	sent = fake_take_job();
	assert_non_null(fake_view(&sent, WIRE_IN0));
	assert_int_equal(sent.op.tensors[WIRE_IN2].dtype, CLQ_NONE);
	munmap(forbidden, 4096);
}

/* Runs a job that reads the buffer's first element and writes there or elsewhere. */
#define WIDE (INT64_C(1) << 18)
#define ROWS 37

static struct clq_tensor large_view(float *data)
{
	return (struct clq_tensor){ .data = data,
				    .offset = (ROWS - 1) * (WIDE + 1),
				    .dtype = CLQ_F32,
				    .rank = 3,
				    .shape = { ROWS, WIDE, 1 },
				    .strides = { -WIDE - 1, 1, 1 } };
}

static float *large_memory(void)
{
	return mmap(NULL, ROWS * (WIDE + 1) * sizeof(float), PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Submits a sum over an axis of length 1, and plays the daemon up to its last status. */
static struct clq_job *large_job_run(float *x, float *out, uint64_t *block)
{
	struct clq_reduce_desc desc = { sizeof(desc),	 CLQ_REDUCE_KEEPDIMS, large_view(x),
					large_view(out), .axis_count = 1,     .axes = { 2 } };
	struct submitted sent;
	struct clq_job *job;

	assert_int_equal(clq_submit_reduce(conn, &desc, NULL, &job, NULL), 0);
	sent = fake_take_job();
	memcpy(fake_view(&sent, WIRE_OUT), fake_view(&sent, WIRE_IN0), ROWS * WIDE * sizeof(float));
	fake_status(&sent, CLQ_JOB_DONE, 0);
	*block = sent.op.tensors[WIRE_IN0].buffer;
	return job;
}

static _Atomic bool is_unlocked;

static void fault_until_unlocked(int signal)
{
	(void)signal;
	for (int waited_ms = 0; !is_unlocked; waited_ms++)
		if (poll(NULL, 0, 1) == 0 && waited_ms == PATIENCE_MS)
			abort();
}

static void test_no_call_waits_for_the_delivery_of_a_large_output(void **state)
{
	size_t bytes = ROWS * (WIDE + 1) * sizeof(float);
	struct sigaction usual, handler = { .sa_handler = fault_until_unlocked };
	float *x = large_memory(), *out = large_memory(), six;
	struct clq_job *job, *small;
	struct submitted sent;
	uint64_t block;

	(void)state;
	for (int64_t i = 0; i < ROWS * (WIDE + 1); i++)
		x[i] = (float)(i + 1);
	/* Whoever writes the output stands still until this test lets it go on. */
	mprotect(out, bytes, PROT_NONE);
	sigaction(SIGSEGV, &handler, &usual);
	job = large_job_run(x, out, &block);
	assert_int_equal(clq_dispatch(conn, NULL), 0);
	assert_int_equal(info_of(job).state, CLQ_JOB_RUNNING);
	assert_int_equal(clq_job_wait(job, 0, NULL), CLQ_ETIMEDOUT);
	assert_int_equal(clq_job_cancel(job, NULL), 0);
	small = six_submit(&six, NULL);
	sent = fake_take_job();
	fake_finish(&sent, 6);
	assert_int_equal(clq_job_wait(small, -1, NULL), 0);
	assert_int_equal(clq_dispatch(conn, NULL), 0);

	mprotect(out, bytes, PROT_READ | PROT_WRITE);
	is_unlocked = true;
	assert_int_equal(poll(&(struct pollfd){ clq_fd(conn), POLLIN, 0 }, 1, PATIENCE_MS), 1);
	sigaction(SIGSEGV, &usual, NULL);
	assert_int_equal(info_of(job).state, CLQ_JOB_DONE);
	for (int64_t row = 0; row < ROWS; row++)
		x[row * (WIDE + 1) + WIDE] = 0;
	assert_int_equal(memcmp(out, x, bytes), 0);
	munmap(x, bytes);
	munmap(out, bytes);
}

static void test_large_staging_is_reused_and_then_given_back_unasked(void **state)
{
	float *x = large_memory();
	struct frame frame;
	uint64_t blocks[2];

	(void)state;
	for (int i = 0; i < 2; i++)
		assert_int_equal(clq_job_wait(large_job_run(x, x, &blocks[i]), -1, NULL), 0);
	assert_int_equal(blocks[0], blocks[1]);
	assert_int_equal(poll(&(struct pollfd){ fake.stream.fd, POLLIN, 0 }, 1, PATIENCE_MS), 1);
	assert_int_equal(stream_read(&fake.stream, &frame, NULL), 1);
	assert_int_equal(frame.header.type, WIRE_RELEASE);
	assert_int_equal(((const struct wire_buffer *)frame.payload)->id, blocks[0]);
	munmap(x, ROWS * (WIDE + 1) * sizeof(float));
}

static void test_a_waiting_job_takes_no_memory_for_its_output(void **state)
{
	float *x = large_memory(), six;
	struct clq_reduce_desc desc = { sizeof(desc),  CLQ_REDUCE_KEEPDIMS, large_view(x),
					large_view(x), .axis_count = 1,	    .axes = { 2 } };
	size_t page = (size_t)getpagesize(), pages = ROWS * WIDE * sizeof(float) / page;
	struct submitted sent;
	struct clq_job *job;
	unsigned char is_present;
	char *out;

	(void)state;
	six_submit(&six, NULL);
	fake_take_job();
	assert_int_equal(clq_submit_reduce(conn, &desc, NULL, &job, NULL), 0);
	sent = fake_take_job();
	out = (char *)fake_view(&sent, WIRE_OUT);
	out -= (uintptr_t)out % page;
	/* The first pages may share a huge one with the input. */
	for (size_t at = pages / 2; at < pages; at++) {
		assert_int_equal(mincore(out + at * page, 1, &is_present), 0);
		assert_false(is_present & 1);
	}
	munmap(x, ROWS * (WIDE + 1) * sizeof(float));
}

static void test_arrays_that_a_kernel_writes_are_the_same_or_apart(void **state)
{
	float x[4];
	struct clq_arg args[] = { { CLQ_ARG_INOUT, .data = x, .bytes = 8 },
				  { CLQ_ARG_IN, .data = x, .bytes = 8 },
				  { CLQ_ARG_INOUT, .data = x + 2, .bytes = 8 },
				  { CLQ_ARG_INOUT, .data = x, .bytes = 8 } };
	struct clq_run_desc desc = { sizeof(desc),   .source = "", .kernel = "k",  .args = args,
				     .arg_count = 4, .rank = 1,	   .global = { 1 } };
	const struct wire_arg *placed;
	struct submitted sent;
	struct clq_error err;
	struct clq_job *job;

	(void)state;
	assert_int_equal(clq_submit_run(conn, &desc, NULL, &job, NULL), 0);
	sent = fake_take_job();
	placed = ((const struct wire_package *)fake_view(&sent, WIRE_IN0))->args;
	assert_true(placed[0].offset_bytes < placed[1].offset_bytes &&
		    placed[1].offset_bytes < placed[2].offset_bytes);
	assert_int_equal(placed[3].offset_bytes, placed[0].offset_bytes);
	args[3].data = x + 1;
	assert_int_equal(clq_submit_run(conn, &desc, NULL, &job, &err), CLQ_EINVAL);
	assert_non_null(strstr(err.message, "arguments 1 and 4 are both written and overlap"));
}

static void test_a_wrong_result_is_computed_again_from_fresh_copies(void **state)
{
	struct clq_job_options verify = { sizeof(verify), .flags = CLQ_JOB_VERIFY };
	struct clq_buffer *zeros = buffer_of(3);

	(void)state;
	clq_buffer_keep(zeros);
	for (int wrong_runs = 2; wrong_runs <= 3; wrong_runs++) {
		float out = -1;
		struct clq_job *job = sum_submit(floats(NULL, zeros, 1, 3, 0),
						 floats(&out, NULL, 0, 0, 0), &verify);
		uint64_t generation = 0;

		for (int run = 0; run < 3; run++) {
			struct submitted sent = fake_take_job();

			assert_true(sent.op.tensors[WIRE_IN0].generation > generation);
			generation = sent.op.tensors[WIRE_IN0].generation;
			fake_finish(&sent, run < wrong_runs ? 5 : 0);
		}
		assert_int_equal(clq_job_wait(job, -1, NULL), wrong_runs < 3 ? 0 : CLQ_EVERIFY);
		assert_true(out == (wrong_runs < 3 ? 0 : -1));
		assert_int_equal(info_of(job).retries, 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_staging_holds_only_the_view_in_its_own_order),
		TEST(test_an_in_place_output_changes_only_on_success),
		TEST(test_operands_that_blas_leaves_unread_are_not_touched),
		TEST(test_no_call_waits_for_the_delivery_of_a_large_output),
		TEST(test_large_staging_is_reused_and_then_given_back_unasked),
		TEST(test_a_waiting_job_takes_no_memory_for_its_output),
		TEST(test_arrays_that_a_kernel_writes_are_the_same_or_apart),
		TEST(test_a_wrong_result_is_computed_again_from_fresh_copies),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
