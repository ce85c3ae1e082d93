/* The parts of the layer that need no device: hazards in source, forecasts, and packed ranges. */
#include "common/base/arith.h"
#include "common/slicer/any_range.h"
#include "layer/base/hooks.h"
#include "layer/pacing/costs.h"
#include "layer/programs/hazards.h"
#include "layer/programs/sources.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#define KERNEL(body) "kernel void k(volatile global int *p, global int *q) { " body " }\n"
#define SHORT_NS 100000

static void kernels_that_would_go_wrong_in_slices_are_found(void **state)
{
	static const char *const sources[][2] = {
		{ KERNEL("while (atomic_add(q, 0) < 9);"), "wait" },
		{ KERNEL("while (atomic_cmpxchg(q, n, n) != n) {}"), "wait" },
		{ KERNEL("while (atom_cmpxchg(q, 1, 2) != 1) {}"), "wait" },
		{ KERNEL("do { v = p[g - 1]; } while (!v);"), "wait" },
		{ KERNEL("while (*(volatile global int *)q == 0);"), "wait" },
		{ KERNEL("for (;;) { if (atomic_load_explicit(q, a, b)) break; }"), "wait" },
		{ "int peek(global int *f) { return atomic_or(f, 0u); }\n" KERNEL(
			  "while (!peek(q));"),
		  "wait" },
		{ "#define MEET(f) \\\n while (atomic_add(f, 0))\nvoid meet(int *f) { MEET(f); }" KERNEL(
			  "meet(q);"),
		  "wait" },
		{ "#define MAKE(name) kernel void name(int *f) { while (atomic_add(f, 0)); }\nMAKE(k)",
		  "wait" },
		{ KERNEL("asm(\"mov.u32 %0, %%ctaid.x;\" : \"=r\"(g));"), "place" },
		{ KERNEL("enqueue_kernel(a, b, c, ^{});"), "enqueues" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(sources); i++) {
		const char *reason = hazard_find(sources[i][0], "k");

		if (!reason || !strstr(reason, sources[i][1]))
			fail_msg("%s gave %s", sources[i][0], reason ? reason : "nothing");
	}
}

static void ordinary_uses_of_atomics_and_volatile_are_no_hazard(void **state)
{
	static const char *const sources[] = {
		KERNEL("while (x < 4) { x = x * x; atomic_inc(p); }"),
		KERNEL("do { old = *p; } while (atomic_cmpxchg(p, old, old + x) != old);"),
		KERNEL("while ((i = atomic_add(q, 1)) < n) work(i);"),
		KERNEL("volatile local int *l = s; while (n /= 2) l[i] += l[i + n];"),
		KERNEL("for (int i = 0; i < 9; i++) p[i] = atomic_add(q, 0);"),
		KERNEL("/* while (*p); */ // while (*p);\n q[0] = '{';"),
		"kernel void other(volatile global int *p) { while (*p); }\n" KERNEL("q[0] = 1;"),
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(sources); i++)
		if (hazard_find(sources[i], "k"))
			fail_msg("%s", sources[i]);
}

/* The sanitizers judge this one. */
static void source_that_breaks_off_anywhere_is_read_safely(void **state)
{
	static const char whole[] = "#define A(f) atomic_or(f, 0) \\\n\"\\\" '\n" KERNEL(
		"for (;;) do { v = *p + atomic_cmpxchg(q, 1, 1); } while (A(q)); /* */");

	(void)state;
	for (size_t length = 0; length < sizeof(whole); length++) {
		char *text = strndup(whole, length);

		hazard_find(text, "k");
		free(text);
	}
	assert_non_null(hazard_find(whole, "k"));
}

static void included_files_are_read_once(void **state)
{
	char path[] = "/tmp/clq-header-XXXXXX", source[64], *text;
	int fd = mkstemp(path);

	(void)state;
	snprintf(source, sizeof(source), "#include <%s>\n", path + strlen("/tmp/"));
	dprintf(fd, "%sint inside;", source);
	text = source_with_includes(source, "-DX -I /missing -I\"/tmp\"");
	assert_non_null(strstr(text, "inside"));
	assert_null(strstr(strstr(text, "inside") + 1, "inside"));
	free(text);
	close(fd);
	unlink(path);
}

static struct work work_of(uint64_t code, int32_t first, float second)
{
	struct work work = work_begin(code, NULL, 1000, NULL);

	work_add_argument(&work, &first, sizeof(first));
	work_add_argument(&work, &second, sizeof(second));
	return work;
}

static struct forecast forecast_of(uint64_t code, int32_t first, float second)
{
	struct work work = work_of(code, first, second);

	return costs_forecast(&work);
}

static void time_tell(uint64_t code, int32_t first, float second, uint64_t ns)
{
	struct work work = work_of(code, first, second);

	costs_learn(&work, ns, NULL);
}

static void an_argument_is_trusted_only_after_harmless_changes(void **state)
{
	(void)state;
	assert_int_equal(forecast_of(1, 200, 1).ns, COST_UNKNOWN);
	for (int32_t i = 0; i < 4; i++) {
		assert_true(forecast_of(1, 200 + i, 1).is_guess);
		time_tell(1, 200 + i, 1, SHORT_NS);
		assert_int_equal(forecast_of(1, 200 + i, 1).ns, SHORT_NS);
	}
	assert_int_equal(forecast_of(1, 250, 1).ns, SHORT_NS);
	assert_int_equal(forecast_of(1, 250, 1.5F).ns, 1000 * SHORT_NS);
	assert_int_equal(forecast_of(1, 25000, 1).ns, COST_UNKNOWN);
	assert_int_equal(forecast_of(1, 250, 100).ns, COST_UNKNOWN);

	time_tell(1, 251, 1, 10 * SHORT_NS);
	assert_true(forecast_of(1, 252, 1).is_guess);

	for (int32_t i = 0; i < 30; i++)
		time_tell(1, 200 + i, 1, SHORT_NS);
	time_tell(1, 251, 1, 10 * SHORT_NS);
	assert_false(forecast_of(1, 252, 1).is_guess);
}

static cl_mem always_one_handle(cl_context context, cl_mem_flags flags, size_t bytes, void *host,
				cl_int *code)
{
	static char object;

	(void)context, (void)flags, (void)bytes, (void)host;
	*code = CL_SUCCESS;
	return (cl_mem)&object;
}

static void a_new_buffer_with_an_old_handle_is_a_new_argument(void **state)
{
	(void)state;
	driver.clCreateBuffer = always_one_handle;
	for (int i = 0; i < 2; i++) {
		cl_int code;
		cl_mem buffer = buffer_hooks.clCreateBuffer(NULL, 0, 4, NULL, &code);
		struct work work = work_begin(77, NULL, 1000, NULL);

		work_add_argument(&work, &buffer, sizeof(cl_mem));
		assert_true(costs_forecast(&work).is_guess);
		costs_learn(&work, SHORT_NS, NULL);
		assert_false(costs_forecast(&work).is_guess);
	}
}

static void a_counter_is_feared_in_proportion_to_how_far_it_has_run_ahead(void **state)
{
	(void)state;
	for (int32_t i = 0; i < 9; i++) {
		assert_int_equal(forecast_of(2, 600, 1).ns, COST_UNKNOWN);
		time_tell(2, 200 + i, 1, SHORT_NS);
	}
	assert_true(forecast_of(2, 600, 1).is_guess);
	assert_int_equal(forecast_of(2, 600, 1).ns, 16 * SHORT_NS);
	assert_int_equal(forecast_of(2, 200000, 1).ns, 4096 * SHORT_NS);
	assert_int_equal(forecast_of(2, 200000000, 1).ns, COST_UNKNOWN);
	assert_int_equal(forecast_of(2, 600, 1.5F).ns, COST_UNKNOWN);
}

static void a_range_is_packed_only_if_it_fits(void **state)
{
	const uint64_t none[3] = { 0 }, odd[3] = { (1 << 30) + 1 },
		       round[3] = { UINT64_C(3) << 32 };
	struct ndrange large = { 3, { 1025, 513, 1000 }, { 1, 1, 1 } };
	struct ndrange row = { 1, { 1 << 20, 1, 1 }, { 1, 1, 1 } };
	struct packed_range packed;

	(void)state;
	assert_true(any_range_pack(&packed, &large, none, 0));
	for (int i = 0; i < NDRANGE_AXES; i++)
		assert_in_range(any_range_slice(&packed, 1025 * 513 * 1000 - 1, 1).offset[i], 1,
				INT32_MAX);
	large.global[2] = 1025;
	assert_false(any_range_pack(&packed, &large, none, 0));
	assert_false(any_range_pack(&packed, &row, odd, 0));
	assert_true(any_range_pack(&packed, &row, round, 0));

	/* The most groups leave no room to say what the last one lacks. */
	row = (struct ndrange){ 1, { UINT64_C(1) << 36, 1, 1 }, { 32, 1, 1 } };
	assert_true(any_range_pack(&packed, &row, none, 0));
	row.global[0]--;
	assert_false(any_range_pack(&packed, &row, none, 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kernels_that_would_go_wrong_in_slices_are_found),
		cmocka_unit_test(ordinary_uses_of_atomics_and_volatile_are_no_hazard),
		cmocka_unit_test(source_that_breaks_off_anywhere_is_read_safely),
		cmocka_unit_test(included_files_are_read_once),
		cmocka_unit_test(an_argument_is_trusted_only_after_harmless_changes),
		cmocka_unit_test(a_new_buffer_with_an_old_handle_is_a_new_argument),
		cmocka_unit_test(a_counter_is_feared_in_proportion_to_how_far_it_has_run_ahead),
		cmocka_unit_test(a_range_is_packed_only_if_it_fits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
